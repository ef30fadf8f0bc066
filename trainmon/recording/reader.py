"""A recording, open for reading at any time within it."""

import contextlib
import math
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from trainmon.recording import members
from trainmon.recording.format import MOST_HELD_BYTES, Damaged, Header, Refused, parse
from trainmon.recording.scanner import Scanner
from trainmon.recording.stores import FileBytes
from trainmon.records.round import Beat

_FIRST_SEGMENT_WITHIN = 4 << 20
_GZIP_MARK = b"\x1f\x8b"


class Empty(Refused):
    """It may be about to get its first tick."""


class Recording:
    def __init__(self, source: members.Bytes) -> None:
        self.source = source
        self.header = self._first_header()

    @classmethod
    def open(cls, path: Path) -> "Recording":
        return cls(FileBytes(path))

    def scan(self, since: float = -math.inf, *, ticks: bool) -> Scanner:
        """From the start of the segment that holds `since`."""
        return Scanner(self.source, self._segment_holding(since), ticks=ticks)

    def ticks(self, since: float, until: float) -> Iterator[Beat]:
        """For a caller that keeps them all."""
        scanner = self.scan(since, ticks=True)
        for entry in scanner:
            if scanner.expanded > MOST_HELD_BYTES:
                raise Refused(f"has over {MOST_HELD_BYTES >> 20} MiB of ticks there: ask for less")
            if isinstance(entry, Beat) and entry.time >= since:
                if entry.time > until:
                    return
                yield entry

    def ranks_at(self, time: float) -> int:
        """How many trainers report in the segment that holds `time`."""
        scanner = self.scan(time, ticks=False)
        for _ in takewhile(lambda _: (scanner.time or time) <= time, scanner):
            pass
        return max(1, len(scanner.parts))

    def bounds(self) -> tuple[float, float]:
        """The times of the first and the last tick that can be read now."""
        first = self._segment_from(self.source.span[0], self.source.span[1])
        scanner = self.scan(math.inf, ticks=False)
        for _ in scanner:
            pass
        began = first[1] if first else self.header.began
        return began, began if scanner.time is None else scanner.time

    def _first_header(self) -> Header:
        first, last = self.source.span
        with contextlib.suppress(Damaged):
            member = self._first_member()
            if member is None and not members.find(self.source, members.ANY, first + 1, last):
                if _GZIP_MARK.startswith(self.source.read(first, 2)):
                    raise Empty("ends before its first reading")
            elif member and member.lines and (header := parse(member.lines[0]).header):
                return header
        if found := self._segment_from(first, min(last, first + _FIRST_SEGMENT_WITHIN)):
            return found[2]
        raise Refused("is not a trainmon recording")

    def _first_member(self) -> members.Member | None:
        first = self.source.span[0]
        try:
            return members.member_at(self.source, first)
        except Refused as refusal:
            if members.find(self.source, members.SEGMENT, first, first + 1) is None:
                raise Damaged from refusal  # Any large gzip file breaks the limit.
            raise

    def _segment_holding(self, time: float) -> int:
        low, high = self.source.span
        while high - low > 1:
            middle = (low + high) // 2
            found = self._segment_from(middle, high)
            if found and found[1] <= time:
                low = found[0]
            else:
                high = middle
        return low

    def _segment_from(self, offset: int, stop: int) -> tuple[int, float, Header] | None:
        """The next one whose first member is whole: its offset, time and header."""
        while (found := members.find(self.source, members.SEGMENT, offset, stop)) is not None:
            with contextlib.suppress(Damaged):
                member = members.member_at(self.source, found)
                if member and member.lines and (record := parse(member.lines[0])).header:
                    return found, record.at, record.header
            offset = found + 1
        return None
