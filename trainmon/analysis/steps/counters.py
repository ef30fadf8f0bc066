"""Each loop counter's readings over a window, and its rate through restarts."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from trainmon.schema.progress import LoopCounter
from trainmon.schema.tick import Tick

_BURST = 3.0  # Times the usual rise. Steps and readings both come unevenly.
_SLACK = 2  # Steps, since each of two readings may be off by one.
_STRAY = 10  # Times the usual rise, beyond which a number was misread or the job skipped ahead.
_LENGTHS_VARY = 0.1  # Filters and resampling change an epoch's length a little.
_MOST_IN_DOUBT = 0.35  # Of the time. Beyond it, the rate would be more guessed than counted.
_SHORTEST = 0.3  # Seconds, which hold a few readings.
_SHORTEST_COUNT = 0.8  # Seconds: one tick, less the gaps at its edges.
_OFTEN_LEFT = 8  # More gaps than a window has pauses.
_MOST_SHARED = 2  # Training and validation. More lengths than that are those of shards.
_SURELY_CAUGHT = 4  # Readings expected in backward. All of them miss it once in 50 times.


class Reading(NamedTuple):
    time: float
    value: int | None
    """None while the job is outside the loop."""
    length: int | None = None
    outer: int | None = None
    """The enclosing loop's counter, which tells of passes that fell between readings."""


class Count(NamedTuple):
    steps: float
    seconds: float
    restarts: int
    course: list[tuple[float, float]]
    """Times from the first reading to the last, each with the steps so far."""
    pass_ends: Sequence[tuple[float, float]] = ()
    """The times between which the loop started again."""

    @property
    def rate(self) -> float:
        return self.steps / self.seconds

    def times(self, factor: int) -> "Count":
        course = [(time, factor * steps) for time, steps in self.course]
        return self._replace(steps=factor * self.steps, course=course)

    def stands(self) -> list[tuple[float, float]]:
        """The times between which it did not move."""
        runs = (list(run) for _, run in groupby(self.course, key=lambda point: point[1]))
        return [(run[0][0], run[-1][0]) for run in runs if len(run) > 1]

    def without(self, since: float, until: float) -> "Count":
        """As if it had stood still between two times."""
        course = [
            (t, round(n - self.steps_within(since, min(t, until)), 6)) for t, n in self.course
        ]
        steps = max(0.0, self.steps - self.steps_within(since, until))
        return self._replace(steps=steps, course=course)

    def steps_within(self, since: float, until: float) -> float:
        since, until = max(since, self.course[0][0]), min(until, self.course[-1][0])
        return self._steps_at(until) - self._steps_at(since) if until > since else 0.0

    def rate_within(self, since: float, until: float) -> float | None:
        seconds = min(until, self.course[-1][0]) - max(since, self.course[0][0])
        return self.steps_within(since, until) / seconds if seconds >= _SHORTEST else None

    def _steps_at(self, time: float) -> float:
        at = min(len(self.course) - 1, bisect_right(self.course, time, key=lambda pair: pair[0]))
        (start, before), (end, after) = self.course[at - 1 : at + 1]
        return before + (after - before) * (time - start) / (end - start) if end > start else after


class _Pair(NamedTuple):
    """Two readings in turn within the loop."""

    rise: int
    before: int
    after: int
    length: int | None
    outer_rise: int | None
    start: float
    end: float
    unseen: float
    """For how much of the time between them the loop may have been turning."""


def count_of(readings: Sequence[Reading], from_zero: bool = False) -> Count | None:
    """Over all the readings' time, in the loop or not. None if it restarts too fast to follow.

    A value is the number of turns begun or, with `from_zero`, perhaps the number done.
    """
    readings = _without_ragged_edges(_without_false_starts(readings))
    pairs = _pairs(readings)
    # A loop of one turn looks the same whether it runs or hangs.
    if not pairs or any(pair.length == 1 and pair.outer_rise is None for pair in pairs):
        return None
    values = [each.value for each in readings if each.value is not None]
    highest = max(values) + (from_zero and min(values) <= 0)
    rises = [p.rise / p.unseen for p in pairs if p.rise > 0 and not p.outer_rise]
    pace = median(rises) if rises else None
    known = {p: steps for p in pairs if (steps := _steps(p, pace, highest)) is not None}
    sure = sum(pair.unseen for pair in known if pair.rise >= 0 or pair.outer_rise)
    if sure < (1 - _MOST_IN_DOUBT) * sum(pair.unseen for pair in pairs):
        return None
    usual = sum(known.values()) / sum(pair.unseen for pair in known)
    start, end, total = readings[0].time, readings[-1].time, 0.0
    course = [(start, total), (pairs[0].start, total)]
    for pair in pairs:
        total += known.get(pair, usual * pair.unseen)
        course.append((pair.end, total))
    course.append((end, total))
    moves = [(steps, (pair.start + pair.end) / 2) for pair, steps in known.items() if steps]
    ends = [(pair.start, pair.end) for pair in pairs if pair.rise < 0 or pair.outer_rise]
    total += _part_steps(total, moves, start, end)
    return Count(total, end - start, len(ends), course, ends)


def long_enough(count: Count | None) -> Count | None:
    return count if count and count.seconds >= _SHORTEST_COUNT else None


def could_end_at(length: int, last_seen: int, steps_between_readings: float) -> bool:
    """False for a loop that breaks off well before its iterator's end."""
    reach = _BURST * steps_between_readings + _SLACK
    return length - last_seen <= reach + _LENGTHS_VARY * length


def _without_false_starts(readings: Sequence[Reading]) -> list[Reading]:
    """A wrapper counts its first turn as begun while the loader within it still counts none.

    So a pass may open with 1, 0, 1. That fall is no new pass unless one could have gone by.
    """
    mended = list(readings)
    for index in reversed(range(len(mended) - 1)):
        each, later = mended[index], mended[index + 1]
        if (each.value, later.value) == (1, 0) and _in_one_pass(each, later):
            mended[index] = each._replace(value=0)
    return mended


def _in_one_pass(one: Reading, later: Reading) -> bool:
    if one.outer is not None and later.outer is not None:
        return one.outer == later.outer
    return not could_end_at(one.length or later.length or 0, 1, 0.0)


def _without_ragged_edges(readings: Sequence[Reading]) -> Sequence[Reading]:
    """A loop that is left in every step may be missed at an edge by chance, and not for a pause."""
    inside = [index for index, each in enumerate(readings) if each.value is not None]
    gaps = [readings[j].time - readings[i].time for i, j in pairwise(inside) if j > i + 1]
    if len(gaps) < _OFTEN_LEFT:
        return readings
    first, last = inside[0], inside[-1]
    begins_ragged = readings[first].time - readings[0].time <= max(gaps)
    ends_ragged = readings[-1].time - readings[last].time <= max(gaps)
    return readings[first if begins_ragged else 0 : last + 1 if ends_ragged else None]


def _pairs(readings: Sequence[Reading]) -> list[_Pair]:
    inside = [(i, each, each.value) for i, each in enumerate(readings) if each.value is not None]
    pairs = []
    for (i, a, before), (j, b, after) in pairwise(inside):
        if b.time <= a.time:
            continue
        unseen = b.time - a.time
        if j > i + 1:  # On average it left, and came back, half-way between two readings.
            unseen -= (readings[j - 1].time - readings[i + 1].time + unseen) / 2
        outer = None if a.outer is None or b.outer is None else b.outer - a.outer
        pairs.append(_Pair(after - before, before, after, a.length, outer, a.time, b.time, unseen))
    return pairs


def _steps(pair: _Pair, pace: float | None, highest: int) -> float | None:
    """None where the two readings do not tell."""
    expected = (pace or 0.0) * pair.unseen
    limit = _STRAY * (expected + _SLACK)
    passes = max(pair.outer_rise or 0, pair.rise < 0)
    if (pair.outer_rise or 0) < 0 and (pair.length or highest) < limit:
        return None
    if _may_hide_a_pass(pair, expected):
        return None
    if not passes:
        return pair.rise if pair.rise <= limit else None
    length = pair.length
    if length is None or length + 1 < pair.before or not could_end_at(length, highest, expected):
        length = highest
    rest = max(0, length - pair.before)
    if pace and max(rest, pair.after) > limit:
        return None
    return rest + (passes - 1) * length + pair.after


def _may_hide_a_pass(pair: _Pair, expected: float) -> bool:
    """A reading came late, and no outer loop tells how often this one started again."""
    if not (pair.rise and pair.length and pair.length > _STRAY) or pair.outer_rise is not None:
        return False
    return expected > pair.rise % pair.length + pair.length / 2


def _part_steps(total: float, moves: list[tuple[float, float]], start: float, end: float) -> float:
    """The window cuts a step at each end, which matters where it holds only a few."""
    if len(moves) < 2 or moves[0][0] > 1 or moves[-1][0] > 1:
        return 0.0
    first, last = moves[0][1], moves[-1][1]
    period = (last - first) / (total - 1)
    return min(1.0, (first - start) / period) + min(1.0, (end - last) / period) - 1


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

    def from_its_first(self) -> "Series":
        """For a count of the whole run, which went on before we had found it."""
        first = next(iter(self.readings))
        return Series(self.times[first:], {i - first: r for i, r in self.readings.items()})

    def still_since(self) -> float:
        index, final = len(self.times) - 1, self.now
        while index and self.value(index - 1) == final:
            index -= 1
        return self.times[index]

    def while_training(self, learning: float) -> "Series | None":
        """One loop may serve for validation too. Only the data that it learns from counts.

        `learning` is the share of time in backward and the optimizer. None where nothing shows
        which data trains.
        """
        data = {each.data: each for each in self.readings.values()}
        if len(data) == 1 or (len(data) > _MOST_SHARED and not self.latest.loader):
            return self
        learnt = [each for each in data.values() if each.learns]
        order = [each.data for each in self.readings.values()]
        comes_back = len(list(groupby(order))) > len(data)

        def trains(each: LoopCounter) -> bool:
            if each.learns or (learnt and order.count(each.data) * learning >= _SURELY_CAUGHT):
                return each.learns
            is_built_anew = not comes_back and _alike(each, (learnt or [self.latest])[0])
            # Without a loader, it may be an epoch's last, shorter group of accumulated batches.
            return is_built_anew or not each.loader

        kept = {serial for serial, each in data.items() if trains(each)}
        if not learnt and len(kept) < len(data):
            return None
        return Series(self.times, {i: r for i, r in self.readings.items() if r.data in kept})


def _alike(one: LoopCounter, other: LoopCounter) -> bool:
    lengths = one.length or other.length or 0, other.length or one.length or 0
    return one.loader == other.loader and math.isclose(*lengths, rel_tol=_LENGTHS_VARY)


def series_of(ticks: Sequence[Tick]) -> list[Series]:
    """A loop's turns for callers that do not train, beside one that does, are a series `aside`."""
    polls = [p for tick in ticks for p in tick.progress.counters if p.time >= ticks[0].time]
    times = [poll.time for poll in polls]
    learning = {(c.file, c.line, c.caller) for poll in polls for c in poll.counters if c.learns}
    elected = {(file, line) for file, line, _ in learning}
    found: dict[tuple[object, ...], dict[int, LoopCounter]] = {}
    for index, poll in enumerate(polls):
        for each in poll.counters:
            # The first readings came before the probe had seen who learns.
            if (each.file, each.line) in elected:
                aside = (each.file, each.line, each.caller) not in learning
                each = each if aside == each.aside else replace(each, aside=aside)
            # Several loaders may feed one loop at once, and several optimizers serve it.
            feed = (each.data, each.loader) if each.kind in ("loader", "optimizer") else None
            key = (each.file, each.function, each.line, each.name, each.kind, feed, each.aside)
            found.setdefault(key, {})[index] = each
    return [Series(times, readings) for readings in found.values()]
