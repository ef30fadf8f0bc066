"""Turns ticks into records and back. Each side lives for one segment."""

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
from trainmon.records.tick import Chunk, Frame, SourceLine, Stack, ThreadStacks, Tick

_Thread = tuple[int, str, tuple[int, ...], tuple[int, ...]]
_Chunk = tuple[int, float, float, bool, int, int, list[_Thread]]
_BYTES_A_FRAME = 8


class Encoder:
    def __init__(self) -> None:
        self.expanded = 0
        """As the Decoder will count it."""
        self._count = 0
        self._before: Any = None
        self._nodes: dict[tuple[int, Frame], int] = {}
        self._stacks: dict[Stack, int] = {(): 0}
        self._texts: dict[SourceLine, int] = {}

    def encode(self, tick: Tick) -> Record:
        record = Record(at=tick.time, n=self._count)
        text = msgspec.json.encode(replace(tick, chunks=(), lines=()))
        fields = msgspec.json.decode(text)
        if tick.chunks:
            record.chunks = _raw([self._chunk(each, record) for each in tick.chunks])
        record.texts = [line for line in dict.fromkeys(tick.lines) if line not in self._texts]
        self._texts.update({line: n for n, line in enumerate(record.texts, len(self._texts))})
        fields["lines"] = [self._texts[line] for line in tick.lines]
        record.patch = _raw(difference(self._before, fields))
        self._before, self._count = fields, self._count + 1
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
        self._before: Any = None
        self._nodes: list[tuple[int, Frame]] = []
        self._stacks: dict[int, Stack] = {0: ()}
        self._texts: list[SourceLine] = []

    def decode(self, record: Record) -> Tick:
        """After Damaged, the rest of the segment cannot be decoded."""
        if record.n != self._count:
            raise Damaged
        try:
            return self._tick(record)
        except (msgspec.MsgspecError, LookupError, TypeError, OverflowError, RecursionError) as bad:
            raise Damaged from bad

    def _tick(self, record: Record) -> Tick:
        for parent, file, line, function in record.nodes:
            if not 0 <= parent <= len(self._nodes):
                raise Damaged
            self._nodes.append((parent, Frame(file, line, function)))
        self._texts += record.texts
        fields = self._before = Patcher().applied(self._before, msgspec.json.decode(record.patch))
        text = msgspec.json.encode(fields | {"lines": ()})
        if len(text) > MOST_RECORD_BYTES:
            raise Refused(f"holds a tick of more than {MOST_RECORD_BYTES >> 20} MiB")
        self._count += 1
        self._spend(len(text) + len(msgspec.json.encode(record)))
        chunks = msgspec.json.decode(record.chunks or b"[]", type=list[_Chunk])
        tick = replace(
            msgspec.json.decode(text, type=Tick),
            chunks=tuple(Chunk(*each[:-1], tuple(map(self._thread, each[-1]))) for each in chunks),
            lines=tuple(self._texts[index] for index in fields["lines"]),
        )
        if tick.time != record.at:
            raise Damaged
        return tick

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
