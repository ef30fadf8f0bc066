"""A recording, open for reading at any time within it."""

import contextlib
import math
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from trainmon.recording import members
from trainmon.recording.format import (
    FIRST_SEGMENT_WITHIN,
    MOST_HELD_BYTES,
    Damaged,
    Header,
    Record,
    Refused,
    check_same_recording,
    parse,
)
from trainmon.recording.scanner import Scanner
from trainmon.recording.stores import FileBytes
from trainmon.recording.unwrap import unwrapped
from trainmon.schema.digest import Gap
from trainmon.schema.round import TickOrRound


class Empty(Refused):
    """It may be about to get its first tick."""


class _Segment(NamedTuple):
    offset: int
    record: Record
    header: Header


class Recording:
    def __init__(self, source: members.Bytes) -> None:
        self.source = source
        self.header = self._first_header()
        self.gaps: set[Gap] = set()
        """The damage that was met so far."""

    @classmethod
    def open(cls, path: Path) -> "Recording":
        if isinstance(file := unwrapped(FileBytes.open(path)), bytes):
            raise Refused("is JSON, as a report is, and not a trainmon recording")
        return cls.of_file(file)

    @classmethod
    def of_file(cls, file: FileBytes) -> "Recording":
        """Seeking would overlook a second recording, so each segment's header is read once."""
        recording, before, offset = cls(file), None, 0
        while found := recording._segment_from(offset, file.span[1]):
            if before:
                where = f", after the first {found.offset} bytes" * (not file.is_copy)
                check_same_recording(before, found.record, where)
            before, offset = found.record, found.offset + 1
        return recording

    def scan(self, since: float = -math.inf, *, ticks: bool) -> Scanner:
        """From the start of the segment that holds `since`."""
        return Scanner(self.source, self._segment_holding(since), ticks=ticks)

    def ticks(self, since: float, until: float) -> Iterator[TickOrRound]:
        """For a caller that keeps them all."""
        return self.each_tick(since, until, MOST_HELD_BYTES)

    def each_tick(
        self, since: float, until: float, limit: float = math.inf
    ) -> Iterator[TickOrRound]:
        scanner = self.scan(since, ticks=True)
        for entry in scanner:
            if scanner.expanded > limit:
                raise Refused(f"has over {MOST_HELD_BYTES >> 20} MiB of ticks there: ask for less")
            if isinstance(entry, Gap):
                self.gaps.add(entry)
            elif isinstance(entry, TickOrRound) and entry.time >= since:
                if entry.time > until:
                    return
                yield entry
        if scanner.open_gap:
            self.gaps.add(scanner.open_gap)

    def ranks_at(self, time: float) -> int:
        """How many trainers report in the segment that holds `time`."""
        scanner = self.scan(time, ticks=False)
        for _ in takewhile(lambda _: (scanner.time or time) <= time, scanner):
            pass
        return max(1, len(scanner.parts))

    def bounds(self) -> tuple[float, float]:
        """The times of the first and the last tick that can be read now."""
        first = self._segment_from(self.source.span[0], self.source.span[1])
        began, before = first.record.at if first else self.header.began, math.inf
        while True:
            scanner = self.scan(before, ticks=False)
            for _ in scanner:
                pass
            if scanner.time is not None:
                return began, scanner.time
            # The last segment may be cut off between its header and its first tick.
            if scanner.segment is None or not began < scanner.segment.at <= before:
                return began, began
            before = math.nextafter(scanner.segment.at, -math.inf)

    def _first_header(self) -> Header:
        first, last = self.source.span
        with contextlib.suppress(Damaged):
            member = self._first_member()
            if member is None and not members.find(self.source, members.ANY, first + 1, last):
                if members.GZIP_MARK.startswith(self.source.read(first, 2)):
                    raise Empty("ends before its first reading")
            elif member and member.lines and (header := parse(member.lines[0]).header):
                return header
        if found := self._segment_from(first, min(last, first + FIRST_SEGMENT_WITHIN)):
            return found.header
        raise Refused("is not a trainmon recording")

    def _first_member(self) -> members.GzipMember | None:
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
            if found and found.record.at <= time:
                low = found.offset
            else:
                high = middle
        return low

    def _segment_from(self, offset: int, stop: int) -> _Segment | None:
        """The next one whose first member is whole."""
        while (found := members.find(self.source, members.SEGMENT, offset, stop)) is not None:
            with contextlib.suppress(Damaged):
                member = members.member_at(self.source, found)
                if member and member.lines and (record := parse(member.lines[0])).header:
                    return _Segment(found, record, record.header)
            offset = found + 1
        return None
