"""The rate of a counter that restarts now and then, from readings at uneven times."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

_LARGEST_SHARED_INT = 256
_FASTEST_READABLE = 1000.0
_MOST_MUST_AGREE = 0.7
_BURST, _SLACK, _LOOK_BACK = 3.0, 16, 4


class Reading(NamedTuple):
    time: float
    value: int
    epoch: Hashable = None
    """Anything that changes when the counter restarts, where that can be seen."""


class Count(NamedTuple):
    rate: float
    seconds: float
    restarts: int


def count_of_local(readings: Sequence[Reading]) -> Count | None:
    """For a local variable, read from a running job.

    py-spy reads the variable's address first and its value later. By then Python may have freed
    that number and put another in its place, unless it is one of the small ones that it shares.
    """
    if all(reading.value <= _LARGEST_SHARED_INT for reading in readings):
        return count_of(readings)
    agreeing = _agreeing(readings)
    if len(agreeing) < max(3, _MOST_MUST_AGREE * len(readings)):
        return None
    count = count_of(agreeing)
    return count if count and count.rate <= _FASTEST_READABLE else None


def _agreeing(readings: Sequence[Reading]) -> list[Reading]:
    """The longest run of readings that one counter could have shown."""
    rises = [(b.value - a.value) / (b.time - a.time) for a, b in pairwise(readings)]
    pace = median_low([rise for rise in rises if rise > 0] or [0.0])

    def follows(before: Reading, after: Reading) -> bool:
        reach = _BURST * pace * (after.time - before.time) + _SLACK
        same_epoch = before.epoch == after.epoch
        rose = same_epoch and 0 <= after.value - before.value <= reach
        return rose or ((before.epoch is None or not same_epoch) and after.value <= reach)

    # For each reading, the length of the best run that ends in it, and the reading before.
    best: list[tuple[int, int]] = []
    for index, reading in enumerate(readings):
        earlier = range(max(0, index - _LOOK_BACK), index)
        runs = ((best[i][0] + 1, i) for i in earlier if follows(readings[i], reading))
        best.append(max(runs, default=(1, -1)))
    run, index = [], max(range(len(best)), key=best.__getitem__)
    while index >= 0:
        run.append(readings[index])
        index = best[index][1]
    return run[::-1]


def count_of(readings: Sequence[Reading]) -> Count | None:
    """None where the counter restarts too often for the readings to follow it."""
    steady: list[tuple[Reading, Reading]] = []
    restarts: list[tuple[Reading, Reading]] = []
    for before, after in pairwise(readings):
        rose = after.value >= before.value and after.epoch == before.epoch
        (steady if rose else restarts).append((before, after))
    steady_time = sum(after.time - before.time for before, after in steady)
    if steady_time <= 0 or len(restarts) > len(steady):
        return None
    steps = float(sum(after.value - before.value for before, after in steady))
    if restarts:
        length = _epoch_length(readings, restarts, steps / steady_time)
        steps += sum(length - before.value + after.value for before, after in restarts)
    seconds = readings[-1].time - readings[0].time
    return Count(steps / seconds, seconds, len(restarts))


def _epoch_length(
    readings: Sequence[Reading], restarts: Sequence[tuple[Reading, Reading]], rate: float
) -> float:
    """No reading falls exactly on an epoch's end, so its length is known only within bounds.

    It is at least the highest value seen, and at most what an unbroken pace would have reached.
    The pace overshoots by any pause between epochs; the more restarts were seen, the nearer
    the highest value must be.
    """
    highest = max(reading.value for reading in readings) + 1
    gaps = [rate * (after.time - before.time) for before, after in restarts]
    at_pace = sum(
        before.value + gap - after.value
        for (before, after), gap in zip(restarts, gaps, strict=True)
    ) / len(restarts)
    unseen = sum(gaps) / len(gaps) * 2 / (len(restarts) + 1)
    return max(highest, min(at_pace, highest + unseen))
