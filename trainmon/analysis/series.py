"""Each loop counter's readings over a window."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainmon.analysis.counting import Count, Reading, count_of
from trainmon.records.progress import LoopCounter
from trainmon.records.tick import Tick

_MOST_SHARED = 2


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

    def count(self, outer: "Series | None" = None) -> Count | None:
        readings = [
            Reading(time, each.value, each.length, outer.value(index) if outer else None)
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

    def while_training(self) -> "Series":
        """One loop may serve for validation too. Only the data that it learns from counts."""
        learnt = {each.data for each in self.readings.values() if each.learns}
        kinds = {each.data: each.loader for each in self.readings.values()}
        # Without a loader, a new length is more likely a new shard than other data.
        if not learnt or (len(kinds) > _MOST_SHARED and not any(kinds.values())):
            return self
        return Series(self.times, {i: r for i, r in self.readings.items() if r.data in learnt})

    @property
    def is_mixed(self) -> bool:
        """It ran over several loaders, and nothing shows which of them trains."""
        loaders = {each.data for each in self.readings.values() if each.loader and each.length}
        return len(loaders) > 1 and not self.learns


def series_of(ticks: Sequence[Tick]) -> list[Series]:
    polls = [p for tick in ticks for p in tick.progress.counters if p.time >= ticks[0].time]
    times = [poll.time for poll in polls]
    found: dict[tuple[object, ...], dict[int, LoopCounter]] = {}
    for index, poll in enumerate(polls):
        for each in poll.counters:
            # Several loaders may feed one loop at once.
            feed = each.data if each.kind == "loader" else 0
            key = (each.file, each.function, each.line, each.name, feed)
            found.setdefault(key, {})[index] = each
    return [Series(times, readings) for readings in found.values()]
