"""The gzip members of a recording. Each has a checksum, and can be found from any offset."""

import gzip
import re
import zlib
from typing import NamedTuple, Protocol

from trainmon.recording.format import MOST_MEMBER_BYTES, Damaged, Refused

# gzip's header up to its time stamp, which is 1 where a segment begins and 0 elsewhere.
SEGMENT = re.compile(rb"\x1f\x8b\x08\0\x01\0\0\0")
ANY = re.compile(rb"\x1f\x8b\x08\0[\0\x01]\0\0\0")
_MARK_LENGTH, _LENGTH_BYTES = 8, 4
_READ_SIZE, _SEARCH_SIZE = 4096, 1 << 16
GZIP, GZIP_MARK = 31, b"\x1f\x8b"


class Bytes(Protocol):
    """A recording's bytes, which may be growing."""

    @property
    def span(self) -> tuple[int, int]:
        """The offsets that can be read. Memory forgets its oldest bytes."""

    def read(self, offset: int, length: int) -> bytes: ...

    def past_zeros(self, offset: int) -> int:
        """Where a search may go on: `offset`, or further if only zeros lie between."""


class GzipMember(NamedTuple):
    lines: list[bytes]
    end: int


def packed(lines: list[bytes], begins_segment: bool, level: int = 9) -> bytes:
    return gzip.compress(b"".join(line + b"\n" for line in lines), level, mtime=int(begins_segment))


def member_at(source: Bytes, offset: int) -> GzipMember | None:
    """None where the bytes end before the member does."""
    inflater, text = zlib.decompressobj(GZIP), bytearray()
    while not inflater.eof:
        if not (block := source.read(offset, _READ_SIZE)):
            return None
        # Zeros left by a crash would inflate a thousandfold. Only a member's length ends in some.
        if zeros := len(block) > _LENGTH_BYTES and not block.strip(b"\0"):
            block = block[:_LENGTH_BYTES]
        offset += len(block)
        try:
            text += inflater.decompress(block, MOST_MEMBER_BYTES + 1 - len(text))
        except zlib.error as error:
            raise Damaged from error
        if zeros and not inflater.eof:
            raise Damaged
        if len(text) > MOST_MEMBER_BYTES:
            raise Refused(f"holds a gzip member of more than {MOST_MEMBER_BYTES >> 20} MiB")
    return GzipMember(bytes(text).splitlines(), offset - len(inflater.unused_data))


def find(source: Bytes, mark: re.Pattern[bytes], start: int, stop: int) -> int | None:
    """The first offset in that range at which such a member may begin."""
    offset = start
    while (offset := source.past_zeros(offset)) < stop:
        if found := mark.search(source.read(offset, _SEARCH_SIZE + _MARK_LENGTH - 1)):
            return offset + found.start() if offset + found.start() < stop else None
        offset += _SEARCH_SIZE
    return None
