"""Where a recording's bytes are read from: a file, or the memory of a live screen."""

import os
import stat
import threading
from collections import deque
from pathlib import Path

from trainmon.errors import UserError, reason_of

_KEPT_IN_MEMORY = 4 << 20


class FileBytes:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            # Without O_NONBLOCK, opening a named pipe would wait for its writer.
            self._file = open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", 0)  # noqa: SIM115
        except OSError as error:
            raise self._unreadable(error) from error
        if not stat.S_ISREG(os.fstat(self._file.fileno()).st_mode):
            raise UserError(f"Cannot read {path}: it is not a regular file.")

    @property
    def span(self) -> tuple[int, int]:
        return 0, os.fstat(self._file.fileno()).st_size

    def read(self, offset: int, length: int) -> bytes:
        try:
            return os.pread(self._file.fileno(), length, offset)
        except OSError as error:
            raise self._unreadable(error) from error

    def _unreadable(self, error: OSError) -> UserError:
        return UserError(f"Cannot read {self._path}: {reason_of(error)}.")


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
