"""Writes reports so that none is lost or left half written, and no other file is destroyed."""

import contextlib
import errno
import glob
import os
import secrets
import stat
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from trainmon.errors import UserError, cannot_write
from trainmon.render.checksum import is_unchanged, with_checksum

_PRIVATE = 0o600


class _NotOurs(FileExistsError):
    """The file may hold someone's work."""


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
            _check_replaceable(_resolved(path))
            _write_beside(_resolved(path), "").unlink()
    except _NotOurs as error:
        raise UserError(
            f"{cannot_write(path, error)}. Choose another name, or delete the file. "
            "A report saved by 0.3.0 or earlier has no checksum, so delete it once."
        ) from error
    except OSError as error:
        raise UserError(f"{cannot_write(path, error)}.") from error


def save_as(path: Path, content: str, format: str) -> Saved:
    """Replaces `path` in one step or, failing that, saves the report elsewhere."""
    try:
        if _is_stream(path):
            with path.open("a", encoding="utf-8") as stream:
                stream.write(content)
        else:
            _replace(_resolved(path), with_checksum(content, format))
    except OSError as error:
        return rescue(format, content, path, error)
    return Saved(path, None)


def save_here(pid: int, content: str) -> Saved:
    """Saves an HTML report in the current folder, under a name that is not taken."""
    name = f"trainmon-{pid}-{_timestamp()}.html"
    try:
        return Saved(_create(Path.cwd() / name, with_checksum(content, "html")), None)
    except OSError as error:
        return rescue("html", content, "in the current folder", error)


def rescue(format: str, content: str, wanted: Path | str, error: OSError) -> Saved:
    """Saves a report that could not go where it was wanted."""
    extension = "txt" if format == "text" else format
    name, problem = f"trainmon-{_timestamp()}.{extension}", cannot_write(wanted, error)
    for folder in (Path.home, lambda: Path(tempfile.gettempdir())):
        with contextlib.suppress(OSError, RuntimeError):
            return Saved(_create(folder() / name, with_checksum(content, format)), problem)
    raise UserError(f"{problem}, and neither the home nor the temporary folder takes the report.")


def _timestamp() -> str:
    return time.strftime("%Y%m%d-%H%M%S")


def _check_replaceable(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_file() or (path.stat().st_size and not is_unchanged(path)):
        raise _NotOurs(errno.EEXIST, "it exists, and is not an unchanged report of trainmon's")
    if writer := _writer_of(path):
        raise FileExistsError(errno.EEXIST, f"process {writer} has it open for writing")


def _writer_of(path: Path) -> str | None:
    """A job's log may still be empty. Names are compared first, since a stat can hang."""
    for link in glob.iglob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            named = os.path.basename(os.readlink(link)) == path.name
            # The link's own mode tells how the file was opened.
            if named and os.lstat(link).st_mode & stat.S_IWUSR and path.samefile(link):
                return link.split("/")[2]
    return None


def _create(wanted: Path, content: str) -> Path:
    path, copies = wanted, 1
    while True:
        with contextlib.suppress(FileExistsError):
            return _write_new(path, content)
        copies += 1
        path = wanted.with_stem(f"{wanted.stem}-{copies}")


def _replace(path: Path, content: str) -> None:
    temporary = _write_beside(path, content)
    try:
        _check_replaceable(path)  # Hours may have passed since the first check.
        temporary.replace(path)
    except BaseException:
        temporary.unlink()
        raise


def _write_beside(path: Path, content: str) -> Path:
    return _write_new(path.with_name(f".trainmon-{secrets.token_hex(6)}.tmp"), content)


def _write_new(path: Path, content: str) -> Path:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _PRIVATE)
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
    except BaseException:
        path.unlink()
        raise
    return path


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _is_stream(path: Path) -> bool:
    """A device, a pipe or one of our own descriptors must be written to, not replaced."""
    own_descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return own_descriptor or path.is_char_device() or path.is_fifo()
