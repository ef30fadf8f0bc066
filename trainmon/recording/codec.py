"""Turns ticks and rounds into records and back. Each side lives for one segment."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
from msgspec.structs import astuple, replace

from trainmon.recording.format import (
    MOST_RECORD_BYTES,
    MOST_SEGMENT_BYTES,
    Damaged,
    Record,
    Refused,
)
from trainmon.recording.older import (
    LAST_FORMAT,
    Chunk,
    ChunkThread,
    OlderTicks,
    samples_of,
    with_options_in_setup,
)
from trainmon.recording.patches import Patcher, difference
from trainmon.schema.round import Round, TickOrRound
from trainmon.schema.samples import Frame, GilHolder, GilProfile, Stack, Track
from trainmon.schema.tick import SourceLine, Tick
from trainmon.torn import TornStacks

T = TypeVar("T")
_Numbers = tuple[int, ...]
_Track = tuple[int, int, str, float, _Numbers, _Numbers, _Numbers, int, float]
_Gil = tuple[float, float, int, list[tuple[int | None, str, int, int]]]
_Chunk = tuple[int, float, float, bool, int, int, list[tuple[int, str, _Numbers, _Numbers]]]
_BYTES_A_FRAME = 8


class _Bases:
    """What each patch starts from: that trainer's last tick or, at first, the last of any."""

    def __init__(self) -> None:
        self._round = self._tick = None
        self._parts: dict[tuple[int, int] | None, Any] = {}

    def of(self, record: Record) -> Any:
        return self._round if record.round else self._parts.get(record.part, self._tick)

    def keep(self, record: Record, fields: Any) -> None:
        if record.round:
            self._round = fields
        else:
            self._tick = self._parts[record.part] = fields


class Encoder:
    def __init__(self) -> None:
        self.expanded = 0
        """As the Decoder will count it."""
        self._count = 0
        self._before = _Bases()
        self._nodes: dict[tuple[int, Frame], int] = {}
        self._stacks: dict[Stack, int] = {(): 0}
        self._texts: dict[SourceLine, int] = {}

    def encode(self, reading: TickOrRound) -> Iterator[Record]:
        """A round comes after its ticks, each in a record of its own, so that none grows large."""
        if isinstance(reading, Tick):
            yield self._tick(reading, Record(at=reading.time))
            return
        for index, node in enumerate(reading.nodes):
            for tick in node.ticks:
                yield self._tick(tick, Record(at=reading.time, part=(index, tick.job.pid)))
        bare = replace(reading, nodes=tuple(replace(node, ticks=()) for node in reading.nodes))
        text = msgspec.json.encode(bare)
        yield self._patched(Record(at=reading.time, round=True), msgspec.json.decode(text), text)

    def _tick(self, tick: Tick, record: Record) -> Record:
        text = msgspec.json.encode(replace(tick, tracks=(), gil=(), lines=()))
        fields = msgspec.json.decode(text)
        if tick.tracks:
            record.tracks = _raw([self._track(each, record) for each in tick.tracks])
        if tick.gil:
            record.gil = _raw([self._gil(each, record) for each in tick.gil])
        record.texts = [line for line in dict.fromkeys(tick.lines) if line not in self._texts]
        self._texts.update({line: n for n, line in enumerate(record.texts, len(self._texts))})
        fields["lines"] = [self._texts[line] for line in tick.lines]
        return self._patched(record, fields, text)

    def _patched(self, record: Record, fields: Any, text: bytes) -> Record:
        record.n, record.patch = self._count, _raw(difference(self._before.of(record), fields))
        self._before.keep(record, fields)
        self._count += 1
        self.expanded += len(text) + len(msgspec.json.encode(record))
        return record

    def _track(self, track: Track, record: Record) -> tuple[Any, ...]:
        return astuple(replace(track, stacks=[self._stack(each, record) for each in track.stacks]))

    def _gil(self, gil: GilProfile, record: Record) -> _Gil:
        holders = [(h.thread, h.name, self._stack(h.stack, record), h.reads) for h in gil.holders]
        return gil.start, gil.end, gil.reads, holders

    def _stack(self, stack: Stack, record: Record) -> int:
        if stack not in self._stacks:
            node = 0
            for frame in stack:
                if (node, frame) not in self._nodes:
                    self._nodes[node, frame] = len(self._nodes) + 1
                    record.nodes.append((node, frame.file, frame.line, frame.function))
                node = self._nodes[node, frame]
            self._stacks[stack] = node
            self.expanded += _BYTES_A_FRAME * len(stack)
        return self._stacks[stack]


def _raw(value: Any) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value))


def _unpacked(raw: msgspec.Raw, rows: type[list[T]]) -> list[T]:
    return msgspec.json.decode(raw, type=rows) if raw else []


class Decoder:
    def __init__(self, version: int) -> None:
        self._is_older = version <= LAST_FORMAT
        self._older: dict[tuple[int, int] | None, OlderTicks] = defaultdict(OlderTicks)
        self._count = self.expanded = 0
        self._before = _Bases()
        self._parts: list[tuple[int, Tick]] = []
        self._nodes: list[tuple[int, Frame]] = []
        self._stacks: dict[int, Stack] = {0: ()}
        self._texts: list[SourceLine] = []
        self._torn: dict[tuple[int, int] | None, TornStacks] = {}

    def decode(self, record: Record) -> TickOrRound | None:
        """None for a part of a round. After Damaged, the rest of the segment cannot be decoded."""
        if record.n != self._count:
            raise Damaged
        try:
            if record.part:
                self._parts.append((record.part[0], self._tick(record)))
                return None
            reading = self._round(record) if record.round else self._tick(record)
        except (msgspec.MsgspecError, LookupError, TypeError, OverflowError, RecursionError) as bad:
            raise Damaged from bad
        if reading.time != record.at:
            raise Damaged
        return reading

    def _round(self, record: Record) -> Round:
        round = msgspec.json.decode(self._patched(record)[1], type=Round)
        ticks: list[list[Tick]] = [[] for _ in round.nodes]
        for index, tick in self._parts:
            ticks[index].append(tick)
        self._parts = []
        nodes = zip(round.nodes, ticks, strict=True)
        return replace(round, nodes=tuple(replace(node, ticks=tuple(own)) for node, own in nodes))

    def _patched(self, record: Record) -> tuple[Any, bytes]:
        fields = Patcher().applied(self._before.of(record), msgspec.json.decode(record.patch))
        self._before.keep(record, fields)
        text = msgspec.json.encode(fields | {"lines": ()})
        if len(text) > MOST_RECORD_BYTES:
            raise Refused(f"holds a tick of more than {MOST_RECORD_BYTES >> 20} MiB")
        self._count += 1
        self._spend(len(text) + len(msgspec.json.encode(record)))
        return fields, text

    def _tick(self, record: Record) -> Tick:
        for parent, file, line, function in record.nodes:
            if not 0 <= parent <= len(self._nodes):
                raise Damaged
            self._nodes.append((parent, Frame(file, line, function)))
        self._texts += record.texts
        fields, text = self._patched(record)
        if self._is_older:
            tick = self._older[record.part].converted(fields | {"lines": ()})
        else:
            tick = msgspec.json.decode(text, type=Tick)
        tick = with_options_in_setup(tick, fields)
        tracks = tuple(map(self._track, _unpacked(record.tracks, list[_Track])))
        gil = tuple(map(self._gil, _unpacked(record.gil, list[_Gil])))
        if record.chunks:
            torn = self._torn.setdefault(record.part, TornStacks(tick.job.pid))
            chunks = list(map(self._chunk, _unpacked(record.chunks, list[_Chunk])))
            tracks, gil = samples_of(chunks, torn)
        lines = tuple(self._texts[index] for index in fields["lines"])
        return replace(tick, tracks=tracks, gil=gil, lines=lines)

    def _track(self, packed: _Track) -> Track:
        pid, thread, name, start, nodes, order, lengths, reads, worth = packed
        if len(lengths) != len(order) or min(*lengths, reads, worth) <= 0 or not order:
            raise Damaged
        stacks = self._stacks_for(nodes, order)
        return Track(pid, thread, name, start, stacks, order, lengths, reads, worth)

    def _gil(self, packed: _Gil) -> GilProfile:
        start, end, reads, holders = packed
        return GilProfile(
            start, end, reads, tuple(GilHolder(*h[:2], self._stack(h[2]), h[3]) for h in holders)
        )

    def _chunk(self, packed: _Chunk) -> Chunk:
        threads = (
            ChunkThread(thread, name, self._stacks_for(nodes, order), order)
            for thread, name, nodes, order in packed[-1]
        )
        return Chunk(*packed[:-1], tuple(threads))

    def _stacks_for(self, nodes: _Numbers, order: _Numbers) -> tuple[Stack, ...]:
        if order and not 0 <= min(order) <= max(order) < len(nodes):
            raise Damaged
        return tuple(map(self._stack, nodes))

    def _stack(self, leaf: int) -> Stack:
        if leaf not in self._stacks:
            frames, node = [], leaf
            while node > 0:
                node, frame = self._nodes[node - 1]
                frames.append(frame)
            self._spend(_BYTES_A_FRAME * len(frames))
            self._stacks[leaf] = tuple(reversed(frames))
        return self._stacks[leaf]

    def _spend(self, size: int) -> None:
        self.expanded += size
        if self.expanded > MOST_SEGMENT_BYTES:
            raise Refused(f"holds a segment of more than {MOST_SEGMENT_BYTES >> 20} MiB")
