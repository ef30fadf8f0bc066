"""Writes reports so that none is lost to a bad path or left half written."""

import contextlib
import errno
import os
import secrets
import stat
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from trainmon.errors import UserError, cannot_write


class Saved(NamedTuple):
    path: Path
    problem: str | None
    """Why the report is not where it was asked for."""


def check_writable(path: Path) -> None:
    """Fails before the watching, while there is no report to lose."""
    try:
        if path.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        if not _is_stream(path):
            _write_beside(_resolved(path), "").unlink()
    except OSError as error:
        raise UserError(f"{cannot_write(path, error)}.") from error


def save_as(path: Path, content: str) -> Saved:
    """Replaces `path` in one step or, failing that, saves the report elsewhere."""
    try:
        if _is_stream(path):
            with path.open("a", encoding="utf-8") as stream:
                stream.write(content)
        else:
            _replace(_resolved(path), content)
    except OSError as error:
        return rescue(path.suffix[:5], content, path, error)
    return Saved(path, None)


def save_here(pid: int, content: str) -> Saved:
    """Saves an HTML report in the current folder, under a name that is not taken."""
    name = f"trainmon-{pid}-{_timestamp()}.html"
    try:
        return Saved(_create(Path.cwd() / name, content), None)
    except OSError as error:
        return rescue(".html", content, "in the current folder", error)


def rescue(extension: str, content: str, wanted: Path | str, error: OSError) -> Saved:
    """Saves a report that could not go where it was wanted."""
    name, problem = f"trainmon-{_timestamp()}{extension}", cannot_write(wanted, error)
    for folder in (Path.home, lambda: Path(tempfile.gettempdir())):
        with contextlib.suppress(OSError, RuntimeError):
            return Saved(_create(folder() / name, content), problem)
    raise UserError(f"{problem}, and neither the home nor the temporary folder takes the report.")


def _timestamp() -> str:
    return time.strftime("%Y%m%d-%H%M%S")


def _create(wanted: Path, content: str) -> Path:
    path, copies = wanted, 1
    while os.path.lexists(path):
        copies += 1
        path = wanted.with_stem(f"{wanted.stem}-{copies}")
    _replace(path, content)
    return path


def _replace(path: Path, content: str) -> None:
    temporary = _write_beside(path, content)
    try:
        with contextlib.suppress(FileNotFoundError):
            temporary.chmod(stat.S_IMODE(path.stat().st_mode))
        temporary.replace(path)
    except BaseException:
        temporary.unlink()
        raise


def _write_beside(path: Path, content: str) -> Path:
    temporary = path.with_name(f".trainmon-{secrets.token_hex(6)}.tmp")
    file = temporary.open("x", encoding="utf-8")
    try:
        with file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        temporary.unlink()
        raise
    return temporary


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _is_stream(path: Path) -> bool:
    """A device, a pipe or one of our own descriptors must be written to, not replaced."""
    own_descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return own_descriptor or (path.exists() and not path.is_file())
