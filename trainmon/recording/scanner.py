"""Reads a recording forwards from one offset, past damage, and on as it grows."""

import math
from collections.abc import Iterator

from trainmon.recording import members
from trainmon.recording.codec import Decoder
from trainmon.recording.format import Damaged, Header, Record, check_same_recording, parse, skim
from trainmon.schema.digest import Digest, Gap
from trainmon.schema.round import TickOrRound


class Scanner:
    """Iterating stops where the bytes do, and may be taken up again later."""

    def __init__(self, source: members.Bytes, offset: int, *, ticks: bool) -> None:
        self.header: Header | None = None
        self.time: float | None = None
        """Of the latest record that was whole."""
        self.finished = False
        self.expanded = 0
        self.parts: set[tuple[int, int]] = set()
        """The trainers of the latest segment's rounds."""
        self._source, self._offset, self._wants_ticks = source, offset, ticks
        self._decoder: Decoder | None = None
        self.segment: Record | None = None
        self._next_number = 0
        self._in_a_gap = False
        self._first_lost: float | None = None
        """Where a gap begins that comes before any whole record, if that is known."""
        self._unread: list[bytes] = []
        self._ready: list[TickOrRound | Digest | Gap] = []

    @property
    def open_gap(self) -> Gap | None:
        """The damage that nothing readable has followed yet."""
        return self._gap_until(math.inf)

    @property
    def unfinished_bytes(self) -> int:
        return max(0, self._source.span[1] - self._offset)

    def __iter__(self) -> Iterator[TickOrRound | Digest | Gap]:
        read = parse if self._wants_ticks else skim
        while self._ready or self._unread or self._read_member():
            if self._ready:
                yield self._ready.pop(0)
                continue
            try:
                self._ready = self._entries(read(self._unread.pop()))
            except Damaged:
                self._lose_thread()

    def _entries(self, record: Record) -> list[TickOrRound | Digest | Gap]:
        self.finished = record.end
        if record.header:
            if self.segment:  # Another recording may be appended while this one is followed.
                check_same_recording(self.segment, record)
            self.segment = record
            self.header, self._next_number = record.header, 0
            self._decoder = Decoder(record.trainmon or 0)
            self.parts = set()
        if record.digest:
            return [record.digest]
        if record.n is None and not record.patch:
            return []
        in_order = self.time is None or record.at > self.time
        if self._decoder is None or record.n != self._next_number or not in_order:
            raise Damaged
        entries: list[TickOrRound | Digest | Gap] = []
        if not record.part and (gap := self._gap_until(record.at)):
            entries.append(gap)
        if self._wants_ticks:
            before = self._decoder.expanded
            entries += filter(None, [self._decoder.decode(record)])
            self.expanded += self._decoder.expanded - before
        self._next_number += 1
        if record.part:
            self.parts.add(record.part)
        else:
            self.time, self._in_a_gap = record.at, False
        return entries

    def _gap_until(self, time: float) -> Gap | None:
        if not (self._in_a_gap and self.header):
            return None
        known = (self.time, self._first_lost, self.header.began)
        return Gap(next(each for each in known if each is not None), time)

    def _lose_thread(self) -> None:
        if not self._in_a_gap and self.segment:
            self._first_lost = self.segment.at
        self._decoder, self._in_a_gap = None, True

    def _read_member(self) -> bool:
        while not self._unread:
            first, last = self._source.span
            try:
                member = members.member_at(self._source, self._offset)
            except Damaged:
                member = None
            if member:
                self._unread, self._offset = member.lines[::-1], member.end
                continue
            # Bytes beyond `last` came meanwhile, and may complete this very member.
            later = members.find(self._source, members.ANY, max(first, self._offset + 1), last)
            if later is None:
                return False
            self._offset = later
            self._lose_thread()
        return True
