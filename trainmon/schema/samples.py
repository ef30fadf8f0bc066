"""The part of a tick that holds stack samples."""

from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

from msgspec import Struct


class Frame(Struct, frozen=True, cache_hash=True, gc=False):
    file: str
    line: int
    function: str

    @property
    def name(self) -> str:
        """The bare name. Python 3.11 and later qualify it, as in `Tensor.backward`."""
        return self.function.rpartition(".")[2]


Stack = tuple[Frame, ...]
"""Outermost frame first."""

TORN: Stack = ()
"""Stands for a read that failed or was torn. Both happen only while Python code runs."""


class Sample(NamedTuple):
    """A stack, from when it was read until another was."""

    start: float
    end: float
    stack: Stack


class Track(Struct, frozen=True, dict=True):
    """Consecutive samples of one thread."""

    pid: int
    thread: int
    """The kernel's thread id from Python 3.11, and the pthread id before."""
    name: str
    start: float
    stacks: tuple[Stack, ...]
    order: tuple[int, ...]
    """For each sample, an index into `stacks`."""
    milliseconds: tuple[int, ...]
    """How long each sample lasts."""
    reads: int
    """How often the thread was read. Reads that find the same stack again make one sample."""
    worth: float
    """How many independent reads of equal weight would be as precise."""

    @classmethod
    def of(
        cls, pid: int, thread: int, name: str, samples: Iterable[Sample], reads: int, worth: float
    ) -> "Track":
        """Each of the `samples` must start where the one before it ends."""
        groups = [(stack, list(same)) for stack, same in groupby(samples, lambda s: s.stack)]
        start = round(groups[0][1][0].start, 3)
        indexes: dict[Stack, int] = {}
        order, lengths, booked = [], [], 0
        for stack, same in groups:
            if (length := round(1000 * (same[-1].end - start)) - booked) > 0:
                order.append(indexes.setdefault(stack, len(indexes)))
                lengths.append(length)
                booked += length
        parts = tuple(indexes), tuple(order), tuple(lengths)
        return cls(pid, thread, name, start, *parts, reads, round(worth, 1))

    @cached_property
    def seconds(self) -> float:
        return sum(self.milliseconds) / 1000

    @property
    def end(self) -> float:
        return self.start + self.seconds

    @property
    def samples(self) -> list[Sample]:
        times = [self.start + each / 1000 for each in accumulate(self.milliseconds, initial=0)]
        return list(map(Sample, times, times[1:], map(self.stacks.__getitem__, self.order)))

    def until(self, time: float) -> "Track | None":
        """Its part before that time, if it has one."""
        if time >= self.end:
            return self
        part = (time - self.start) / self.seconds
        if (reads := round(part * self.reads)) < 1:
            return None
        samples = (Sample(a, min(b, time), stack) for a, b, stack in self.samples if a < time)
        worth = max(1.0, part * self.worth)
        return Track.of(self.pid, self.thread, self.name, samples, reads, worth)

    @cached_property
    def totals(self) -> list[tuple[Stack, float]]:
        """Each stack with its seconds."""
        lengths = [0] * len(self.stacks)
        for index, length in zip(self.order, self.milliseconds, strict=True):
            lengths[index] += length
        return [(stack, ms / 1000) for stack, ms in zip(self.stacks, lengths, strict=True)]

    @property
    def last(self) -> Stack:
        """The latest stack that was read whole."""
        return next(filter(None, map(self.stacks.__getitem__, reversed(self.order))), TORN)

    @property
    def is_main(self) -> bool:
        return self.thread == self.pid or self.name == "MainThread"


class GilHolder(Struct, frozen=True):
    thread: int | None
    """None where the read failed."""
    name: str
    stack: Stack
    reads: int


class GilProfile(Struct, frozen=True):
    """Who held the trainer's GIL over some seconds. In the remaining reads, nobody did."""

    start: float
    end: float
    reads: int
    holders: tuple[GilHolder, ...]
