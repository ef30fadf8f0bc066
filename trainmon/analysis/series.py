"""Each loop counter's readings over a window."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from trainmon.analysis.counting import Count, Reading, count_of
from trainmon.records.progress import LoopCounter
from trainmon.records.tick import Tick

_MOST_SHARED = 2
_LENGTHS_VARY = 0.1
_SURELY_CAUGHT, _MUCH = 4, 0.25


@dataclass(frozen=True, eq=False)
class Series:
    times: list[float]
    readings: dict[int, LoopCounter]
    """By index into `times`. There is none where the job was outside the loop."""

    @property
    def latest(self) -> LoopCounter:
        return next(reversed(self.readings.values()))

    @property
    def learns(self) -> bool:
        return any(each.learns for each in self.readings.values())

    @property
    def now(self) -> int | None:
        return self.value(len(self.times) - 1)

    def value(self, index: int) -> int | None:
        return each.value if (each := self.readings.get(index)) else None

    def count(self, outer: "Series | None" = None, length: int | None = None) -> Count | None:
        """`length` is where a counter that has none of its own may restart."""
        readings = [
            Reading(time, each.value, each.length or length, outer.value(index) if outer else None)
            if (each := self.readings.get(index))
            else Reading(time, None)
            for index, time in enumerate(self.times)
        ]
        return count_of(readings, from_zero=self.latest.kind == "variable")

    def still_since(self) -> float:
        index, final = len(self.times) - 1, self.now
        while index and self.value(index - 1) == final:
            index -= 1
        return self.times[index]

    def while_training(self, learning: float) -> "Series | None":
        """One loop may serve for validation too. Only the data that it learns from counts.

        `learning` is the share of time in backward and the optimizer. None where that is too
        little to show which data trains.
        """
        data = {each.data: each for each in self.readings.values()}
        if len(data) == 1 or (len(data) > _MOST_SHARED and not self.latest.loader):
            return self  # Without a loader, each new length is a new shard's.
        learnt = [each for each in data.values() if each.learns]
        order = [each.data for each in self.readings.values()]
        comes_back = len(list(groupby(order))) > len(data)
        kept = {each.data for each in learnt}
        for serial, seen in Counter(order).items():
            if serial in kept or (learnt and seen * learning >= _SURELY_CAUGHT):
                continue
            if not data[serial].loader:
                kept.add(serial)  # Such as an epoch's last, shorter group of accumulated batches.
            elif learnt and not any(_alike(data[serial], each) for each in learnt):
                continue
            elif not comes_back and _alike(data[serial], (learnt or [self.latest])[0]):
                kept.add(serial)  # The same loader, built anew for this epoch.
            elif not learnt or seen > _MUCH * len(order):
                return None
        return Series(self.times, {i: r for i, r in self.readings.items() if r.data in kept})


def _alike(one: LoopCounter, other: LoopCounter) -> bool:
    lengths = one.length or other.length or 0, other.length or one.length or 0
    return one.loader == other.loader and math.isclose(*lengths, rel_tol=_LENGTHS_VARY)


def series_of(ticks: Sequence[Tick]) -> list[Series]:
    polls = [p for tick in ticks for p in tick.progress.counters if p.time >= ticks[0].time]
    times = [poll.time for poll in polls]
    found: dict[tuple[object, ...], dict[int, LoopCounter]] = {}
    for index, poll in enumerate(polls):
        for each in poll.counters:
            # Several loaders may feed one loop at once.
            feed = (each.data, each.loader) if each.kind == "loader" else None
            key = (each.file, each.function, each.line, each.name, feed)
            found.setdefault(key, {})[index] = each
    return [Series(times, readings) for readings in found.values()]
