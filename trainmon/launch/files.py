"""The files that `run` records into. It never replaces one, and never waits long for one."""

import contextlib
import errno
import itertools
import os
import queue
import stat
import threading
from pathlib import Path
from typing import NamedTuple

from trainmon.errors import UserError, cannot_write

_PATIENCE = 5.0


class File(NamedTuple):
    path: Path
    descriptor: int
    real_path: Path
    created: os.stat_result

    @classmethod
    def of(cls, path: Path, descriptor: int) -> "File":
        return cls(path, descriptor, path.resolve(), os.fstat(descriptor))

    @property
    def is_regular(self) -> bool:
        return stat.S_ISREG(self.created.st_mode)

    def remove_if_empty(self) -> None:
        """The job may have put a file of its own there, which may even reuse the inode."""
        with contextlib.suppress(OSError):
            found = self.path.stat()
            is_ours = os.path.samestat(found, self.created)
            is_untouched = found.st_mtime_ns == self.created.st_mtime_ns and not found.st_size
            if self.is_regular and is_ours and is_untouched:
                self.path.unlink()


def create_free(path: Path) -> File:
    """At `path`, or else at the first free one of NAME-2, NAME-3 and so on."""
    answers: queue.SimpleQueue[File | OSError | UserError] = queue.SimpleQueue()

    def create() -> None:
        try:
            answers.put(_create_free(path))
        except (OSError, UserError) as error:
            answers.put(error)

    thread = threading.Thread(target=create, daemon=True)
    thread.start()
    thread.join(_PATIENCE)
    if answers.empty():
        raise UserError(f"Cannot write {path}: it does not answer.")
    if isinstance(answer := answers.get(), File):
        return answer
    raise UserError(f"{cannot_write(path, answer)}.") if isinstance(answer, OSError) else answer


def _create_free(path: Path) -> File:
    if path.is_char_device() or path.is_fifo():
        return File.of(path, _open_stream(path))
    if path.is_dir():
        raise UserError(f"Cannot write {path}: it is a folder.")
    if path.parent == Path("/dev"):
        raise UserError(f"Cannot write {path}: it is neither a device nor a pipe.")
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    free = path
    while True:
        try:
            return File.of(free, os.open(free, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            free = next(numbered)


def _open_stream(path: Path) -> int:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError as error:
        if error.errno == errno.ENXIO and path.is_fifo():
            raise UserError(f"Cannot write {path}: nothing reads that pipe.") from error
        raise
    os.set_blocking(descriptor, True)
    return descriptor
