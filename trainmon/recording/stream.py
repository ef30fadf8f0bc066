"""Reads a recording as it arrives through a pipe, behind whatever a login printed first."""

from collections.abc import Iterator

from trainmon.recording import members
from trainmon.recording.format import MOST_MEMBER_BYTES, Header, Refused
from trainmon.recording.scanner import Scanner
from trainmon.schema.digest import Digest, Gap
from trainmon.schema.round import TickOrRound

_MOST_BEFORE = 1 << 20


class Stream:
    def __init__(self) -> None:
        self.preamble = b""
        self._bytes = bytearray()
        self._first = 0
        self._scanner: Scanner | None = None
        self._had_a_gap = False

    @property
    def damaged(self) -> bool:
        """Some readings could not be decoded."""
        return self._had_a_gap or bool(self._scanner and self._scanner.open_gap)

    @property
    def header(self) -> Header | None:
        return self._scanner.header if self._scanner else None

    @property
    def finished(self) -> bool:
        return bool(self._scanner and self._scanner.finished)

    @property
    def span(self) -> tuple[int, int]:
        return self._first, self._first + len(self._bytes)

    def read(self, offset: int, length: int) -> bytes:
        return bytes(self._bytes[offset - self._first : offset - self._first + length])

    def past_zeros(self, offset: int) -> int:
        return offset

    def feed(self, data: bytes) -> Iterator[TickOrRound]:
        """Raises Refused for a stream that breaks a limit, or is no recording."""
        self._bytes += data
        if self._scanner is None:
            found = members.SEGMENT.search(self._bytes)
            self.preamble = bytes(self._bytes[: found.start() if found else None])
            if len(self.preamble) > _MOST_BEFORE:
                raise Refused("is not a trainmon recording")
            if found is None:
                return
            self._scanner = Scanner(self, found.start(), ticks=True)
        for entry in self._scanner:
            if isinstance(entry, Gap):
                self._had_a_gap = True
            elif not isinstance(entry, Digest):
                yield entry
        unread = self._scanner.unfinished_bytes
        if unread > 2 * MOST_MEMBER_BYTES:
            raise Refused("is not a trainmon recording")
        self._first += len(self._bytes) - unread
        del self._bytes[: len(self._bytes) - unread]
