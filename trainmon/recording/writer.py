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


class _Members:
    """Gathers lines into the gzip members of one sink."""

    def __init__(self, sink: Sink, flush_after: float) -> None:
        self._sink, self._flush_after = sink, flush_after
        self._lines: list[bytes] = []
        self._waiting, self._flushed = 0, -math.inf
        self._begins_segment = False

    def put(self, line: bytes, time: float) -> None:
        self._lines.append(line)
        self._waiting += len(line)
        if self._waiting > MOST_RECORD_BYTES:
            self.flush(time)

    def flush_if_due(self, time: float) -> None:
        if time - self._flushed >= self._flush_after:
            self.flush(time)

    def flush(self, time: float, before_a_segment: bool = False) -> None:
        if self._lines:
            member = members.packed(self._lines, self._begins_segment)
            self._sink.append(member, self._begins_segment)
        self._lines, self._waiting, self._flushed = [], 0, time
        self._begins_segment = before_a_segment


class Writer:
    def __init__(
        self,
        sink: Sink,
        code_root: str | None = None,
        flush_after: float = _FLUSH_AFTER,
        began: float | None = None,
    ) -> None:
        """With `began`, it adds to the recording that began then."""
        self._code_root, self._outputs = code_root, [_Members(sink, flush_after)]
        self._encoder = Encoder()
        self._began = began
        self._latest = self._segment_ends = -math.inf

    def also_to(self, sink: Sink, flush_after: float = _FLUSH_AFTER) -> None:
        """Encoding is the dear part, and is then done once for both."""
        self._outputs.append(_Members(sink, flush_after))

    def add(self, reading: TickOrRound, digest: Digest | None = None) -> None:
        full = self._encoder.expanded > MOST_SEGMENT_BYTES / 2
        if reading.time >= self._segment_ends or full:
            self._begin_segment(reading)
        self._latest = reading.time
        if not all(map(self._put, self._encoder.encode(reading))):
            self._segment_ends = -math.inf  # The next tick cannot build on one that is left out.
        if digest:
            self._put(Record(at=reading.time, digest=digest))
        for each in self._outputs:
            each.flush_if_due(self._latest)

    def finish(self) -> None:
        if self._began is not None:
            self._put(Record(at=self._latest, end=True))
            for each in self._outputs:
                each.flush(self._latest)

    def _begin_segment(self, tick: TickOrRound) -> None:
        for each in self._outputs:
            each.flush(self._latest, before_a_segment=True)
        self._began = tick.time if self._began is None else self._began
        length = _PART_AT_RISK * (tick.time - self._began)
        self._segment_ends = tick.time + min(_LONGEST_SEGMENT, max(_SHORTEST_SEGMENT, length))
        self._encoder = Encoder()
        offset = round(tick.wall_time - tick.time, 3)
        header = Header(tick.job, self._began, offset, __version__, self._code_root)
        self._put(Record(trainmon=VERSION, at=tick.time, header=header))

    def _put(self, record: Record) -> bool:
        line = msgspec.json.encode(record)
        if fits := len(line) <= MOST_RECORD_BYTES:
            for each in self._outputs:
                each.put(line, self._latest)
        return fits
