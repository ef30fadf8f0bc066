"""Gathers ticks and digests into members, and members into segments."""

import math
from typing import Protocol

import msgspec

from trainmon import __version__
from trainmon.recording import members
from trainmon.recording.codec import Encoder
from trainmon.recording.format import (
    MOST_RECORD_BYTES,
    MOST_SEGMENT_BYTES,
    VERSION,
    Header,
    Record,
)
from trainmon.schema.digest import Digest
from trainmon.schema.round import TickOrRound

_FLUSH_AFTER = 2.5
_SHORTEST_SEGMENT, _LONGEST_SEGMENT = 4.0, 120.0
_PART_AT_RISK = 0.2
"""Damage costs the rest of a segment, so a young recording has short ones."""


class Sink(Protocol):
    def append(self, member: bytes, begins_segment: bool) -> None: ...


class Writer:
    def __init__(
        self, sink: Sink, code_root: str | None = None, flush_after: float = _FLUSH_AFTER
    ) -> None:
        self._sink, self._code_root, self._flush_after = sink, code_root, flush_after
        self._encoder = Encoder()
        self._lines: list[bytes] = []
        self._waiting = 0
        self._begins_segment = False
        self._began: float | None = None
        self._latest = self._flushed = self._segment_ends = -math.inf

    def add(self, reading: TickOrRound, digest: Digest | None = None) -> None:
        full = self._encoder.expanded > MOST_SEGMENT_BYTES / 2
        if reading.time >= self._segment_ends or full:
            self._begin_segment(reading)
        self._latest = reading.time
        if not all(map(self._put, self._encoder.encode(reading))):
            self._segment_ends = -math.inf  # The next tick cannot build on one that is left out.
        if digest:
            self._put(Record(at=reading.time, digest=digest))
        if reading.time - self._flushed >= self._flush_after:
            self._flush()

    def finish(self) -> None:
        if self._began is not None:
            self._put(Record(at=self._latest, end=True))
            self._flush()

    def _begin_segment(self, tick: TickOrRound) -> None:
        self._flush()
        self._began = tick.time if self._began is None else self._began
        length = _PART_AT_RISK * (tick.time - self._began)
        self._segment_ends = tick.time + min(_LONGEST_SEGMENT, max(_SHORTEST_SEGMENT, length))
        self._encoder, self._begins_segment = Encoder(), True
        offset = round(tick.wall_time - tick.time, 3)
        header = Header(tick.job, self._began, offset, __version__, self._code_root)
        self._put(Record(trainmon=VERSION, at=tick.time, header=header))

    def _put(self, record: Record) -> bool:
        line = msgspec.json.encode(record)
        if fits := len(line) <= MOST_RECORD_BYTES:
            self._lines.append(line)
            self._waiting += len(line)
        if self._waiting > MOST_RECORD_BYTES:
            self._flush()
        return fits

    def _flush(self) -> None:
        if self._lines:
            member = members.packed(self._lines, self._begins_segment)
            self._sink.append(member, self._begins_segment)
        self._lines, self._begins_segment, self._flushed = [], False, self._latest
        self._waiting = 0
