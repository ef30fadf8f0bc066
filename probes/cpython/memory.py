"""Copies bytes out of a running process. It is opened for reading only, and never paused."""

import os
import struct
import weakref

_LARGEST_READ = 1 << 22
_LOWEST, _HIGHEST = 1 << 12, 1 << 56


class Unreadable(Exception):
    """The bytes are not what was expected, mostly because the job changed them meanwhile."""


class Memory:
    """The descriptor stays bound to this process, even if another takes its PID."""

    def __init__(self, pid: int) -> None:
        self._descriptor = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    def read(self, address: int, length: int) -> bytes:
        if not (_LOWEST <= address < _HIGHEST and 0 <= length <= _LARGEST_READ):
            raise Unreadable
        try:
            data = os.pread(self._descriptor, length, address)
        except OSError:
            raise Unreadable from None
        if len(data) != length:
            raise Unreadable
        return data

    def words(self, address: int, count: int) -> tuple[int, ...]:
        if address % 8:
            raise Unreadable
        data = self.read(address, 8 * count)
        return struct.unpack(f"<{count}q", data)

    def word(self, address: int) -> int:
        return self.words(address, 1)[0]


def field(data: bytes, offset: int, size: int = 8) -> int:
    return int.from_bytes(data[offset : offset + size], "little", signed=True)
