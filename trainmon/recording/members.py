"""The gzip members of a recording. Each has a checksum, and can be found from any offset."""

import gzip
import re
import zlib
from typing import NamedTuple, Protocol

from trainmon.recording.format import MOST_MEMBER_BYTES, Damaged, Refused

# gzip's header up to its time stamp, which is 1 where a segment begins and 0 elsewhere.
SEGMENT = re.compile(rb"\x1f\x8b\x08\0\x01\0\0\0")
ANY = re.compile(rb"\x1f\x8b\x08\0[\0\x01]\0\0\0")
_MARK_LENGTH = 8
_READ_SIZE, _SEARCH_SIZE = 4096, 1 << 16
_GZIP = 31


class Bytes(Protocol):
    """A recording's bytes, which may be growing."""

    @property
    def span(self) -> tuple[int, int]:
        """The offsets that can be read. Memory forgets its oldest bytes."""

    def read(self, offset: int, length: int) -> bytes: ...


class Member(NamedTuple):
    lines: list[bytes]
    end: int


def packed(lines: list[bytes], begins_segment: bool) -> bytes:
    return gzip.compress(b"".join(line + b"\n" for line in lines), mtime=int(begins_segment))


def member_at(source: Bytes, offset: int) -> Member | None:
    """None where the bytes end before the member does."""
    inflater, text = zlib.decompressobj(_GZIP), bytearray()
    while not inflater.eof:
        if not (block := source.read(offset, _READ_SIZE)):
            return None
        offset += len(block)
        try:
            text += inflater.decompress(block, MOST_MEMBER_BYTES + 1 - len(text))
        except zlib.error as error:
            raise Damaged from error
        if len(text) > MOST_MEMBER_BYTES:
            raise Refused(f"holds a gzip member of more than {MOST_MEMBER_BYTES >> 20} MiB")
    return Member(bytes(text).splitlines(), offset - len(inflater.unused_data))


def find(source: Bytes, mark: re.Pattern[bytes], start: int, stop: int) -> int | None:
    """The first offset in that range at which such a member may begin."""
    for offset in range(start, stop, _SEARCH_SIZE):
        if found := mark.search(source.read(offset, _SEARCH_SIZE + _MARK_LENGTH - 1)):
            return offset + found.start() if offset + found.start() < stop else None
    return None
