"""The rate of a counter that restarts now and then, from readings at uneven times."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple


class Reading(NamedTuple):
    time: float
    value: int
    epoch: Hashable = None
    """Anything that changes when the counter restarts, where that can be seen."""


class Count(NamedTuple):
    rate: float
    seconds: float
    restarts: int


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
