"""Turns ticks and rounds into records and back. Each side lives for one segment."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from trainmon.recording.format import (
    MOST_RECORD_BYTES,
    MOST_SEGMENT_BYTES,
    Damaged,
    Record,
    Refused,
)
from trainmon.recording.patches import Patcher, difference
from trainmon.records.round import Beat, Round
from trainmon.records.tick import Chunk, Frame, SourceLine, Stack, ThreadStacks, Tick

_Thread = tuple[int, str, tuple[int, ...], tuple[int, ...]]
_Chunk = tuple[int, float, float, bool, int, int, list[_Thread]]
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

    def encode(self, beat: Beat) -> Iterator[Record]:
        """A round comes after its ticks, each in a record of its own, so that none grows large."""
        if isinstance(beat, Tick):
            yield self._tick(beat, Record(at=beat.time))
            return
        for index, node in enumerate(beat.nodes):
            for tick in node.ticks:
                yield self._tick(tick, Record(at=beat.time, part=(index, tick.job.pid)))
        bare = replace(beat, nodes=tuple(replace(node, ticks=()) for node in beat.nodes))
        text = msgspec.json.encode(bare)
        yield self._patched(Record(at=beat.time, round=True), msgspec.json.decode(text), text)

    def _tick(self, tick: Tick, record: Record) -> Record:
        text = msgspec.json.encode(replace(tick, chunks=(), lines=()))
        fields = msgspec.json.decode(text)
        if tick.chunks:
            record.chunks = _raw([self._chunk(each, record) for each in tick.chunks])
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

    def _chunk(self, chunk: Chunk, record: Record) -> _Chunk:
        threads = [
            (each.id, each.name, tuple(self._stack(s, record) for s in each.stacks), each.order)
            for each in chunk.threads
        ]
        counts = chunk.gil_only, chunk.attempts, chunk.failed
        return chunk.pid, chunk.start, chunk.end, *counts, threads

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


class Decoder:
    def __init__(self) -> None:
        self._count = self.expanded = 0
        self._before = _Bases()
        self._parts: list[tuple[int, Tick]] = []
        self._nodes: list[tuple[int, Frame]] = []
        self._stacks: dict[int, Stack] = {0: ()}
        self._texts: list[SourceLine] = []

    def decode(self, record: Record) -> Beat | None:
        """None for a part of a round. After Damaged, the rest of the segment cannot be decoded."""
        if record.n != self._count:
            raise Damaged
        try:
            if record.part:
                self._parts.append((record.part[0], self._tick(record)))
                return None
            beat = self._round(record) if record.round else self._tick(record)
        except (msgspec.MsgspecError, LookupError, TypeError, OverflowError, RecursionError) as bad:
            raise Damaged from bad
        if beat.time != record.at:
            raise Damaged
        return beat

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
        chunks = msgspec.json.decode(record.chunks or b"[]", type=list[_Chunk])
        return replace(
            msgspec.json.decode(text, type=Tick),
            chunks=tuple(Chunk(*each[:-1], tuple(map(self._thread, each[-1]))) for each in chunks),
            lines=tuple(self._texts[index] for index in fields["lines"]),
        )

    def _thread(self, packed: _Thread) -> ThreadStacks:
        identifier, name, nodes, order = packed
        if order and not 0 <= min(order) <= max(order) < len(nodes):
            raise Damaged
        return ThreadStacks(identifier, name, tuple(map(self._stack, nodes)), order)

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
