"""Where a recording's bytes are read from: a file, or the memory of a live screen."""

import errno
import os
import stat
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from trainmon.errors import UserError, reason_of

BLOCK = 1 << 18
STANDARD_INPUT = Path("-")
_KEPT_IN_MEMORY = 4 << 20
_ZEROS = bytes(BLOCK)
_GLANCE = 64


def is_zeros(block: bytes) -> bool:
    return _ZEROS.startswith(block)


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


class FileBytes:
    """Of a pipe, only `blocks` can be had, and only once."""

    def __init__(self, file: IO[bytes], name: str, is_copy: bool = False) -> None:
        self._file, self.name, self.is_copy = file, name, is_copy
        self.is_regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        self._zeros, self._zeros_as_of = range(0), (0, 0)

    @classmethod
    def open(cls, path: Path) -> "FileBytes":
        try:
            file = open(os.dup(0) if path == STANDARD_INPUT else path, "rb")  # noqa: SIM115
        except OSError as error:
            raise _unreadable(name_of(path), error) from error
        if file.isatty():
            raise UserError(f"Cannot read {name_of(path)}: it is a terminal.")
        return cls(file, name_of(path))

    @property
    def span(self) -> tuple[int, int]:
        return 0, os.fstat(self._file.fileno()).st_size

    def read(self, offset: int, length: int) -> bytes:
        try:
            return os.pread(self._file.fileno(), length, offset)
        except OSError as error:
            raise _unreadable(self.name, error) from error

    def blocks(self) -> Iterator[bytes]:
        try:
            yield from iter(lambda: self._file.read(BLOCK), b"")
        except OSError as error:
            raise _unreadable(self.name, error) from error

    def past_zeros(self, offset: int) -> int:
        """A crash can leave gigabytes of them. The longest run is read only once."""
        if self.read(offset, _GLANCE) != _ZEROS[:_GLANCE]:
            return offset
        status = os.fstat(self._file.fileno())
        if (as_of := (status.st_size, status.st_mtime_ns)) != self._zeros_as_of:
            self._zeros, self._zeros_as_of = range(0), as_of
        end = offset
        while True:
            end = self._zeros.stop if end in self._zeros else self._past_hole(end, status.st_size)
            if not ((block := self.read(end, BLOCK)) and is_zeros(block)):
                break
            end += len(block)
        self._zeros = max(self._zeros, range(offset, end), key=len)
        return end

    def _past_hole(self, offset: int, size: int) -> int:
        try:
            return os.lseek(self._file.fileno(), offset, os.SEEK_DATA)
        except OSError as error:
            return max(offset, size) if error.errno == errno.ENXIO else offset


def _unreadable(name: str, error: OSError) -> UserError:
    return UserError(f"Cannot read {name}: {reason_of(error)}.")


class MemoryStore:
    """The latest hour or two, written on one thread and read on another."""

    def __init__(self, limit: int = _KEPT_IN_MEMORY) -> None:
        self._limit = limit
        self._lock = threading.Lock()
        self._bytes = bytearray()
        self._segments: deque[int] = deque()

    @property
    def span(self) -> tuple[int, int]:
        with self._lock:
            return self._first, self._first + len(self._bytes)

    def read(self, offset: int, length: int) -> bytes:
        with self._lock:
            start = offset - self._first
            return bytes(self._bytes[start : start + length]) if start >= 0 else b""

    def past_zeros(self, offset: int) -> int:
        return offset

    def append(self, member: bytes, begins_segment: bool) -> None:
        with self._lock:
            if begins_segment:
                self._segments.append(self._first + len(self._bytes))
            self._bytes += member
            while len(self._bytes) > self._limit and len(self._segments) > 1:
                del self._bytes[: self._segments[1] - self._segments[0]]
                self._segments.popleft()

    @property
    def _first(self) -> int:
        return self._segments[0] if self._segments else 0
