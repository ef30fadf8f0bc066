"""The speed before watching began, and when it changed."""

import math
from collections.abc import Sequence
from itertools import accumulate
from statistics import median, quantiles
from typing import NamedTuple

from trainmon.analysis.steps.pace import Pace
from trainmon.schema.records import Mark, Timeline

_LATELY = 5  # Marks. Their median is not bent by a pause.
_SAME_UNIT = 1.5  # Times. Pauses and a machine's moods explain less, and another unit is 2 or more.
_FEWEST_MARKS = 8  # On either side of a change, for quartiles.
_SHORTEST = 20.0  # Seconds on either side. A machine's speed wanders over less.
_CLEARLY = 1.25  # Times. Two runs of one job differ by far less.


class SpeedChange(NamedTuple):
    wall_time: float
    before: float
    after: float
    """In the log's steps a second."""


def steps_per_logged_step(marks: Sequence[Mark], pace: Pace) -> float | None:
    """A log may count batches, updates, samples or epochs. Its latest rate tells which."""
    rates, steps = [each.rate for each in marks if each.rate], pace.steps
    if not (rates and steps and steps.per_second):
        return None
    units = [1.0, steps.accumulation, pace.epoch and pace.epoch.steps]
    units.append(steps.samples_per_second and steps.per_second / steps.samples_per_second)
    seen = steps.per_second / median(rates[-_LATELY:])
    error, unit = min((abs(math.log(each / seen)), each) for each in units if each)
    return unit if error < math.log(_SAME_UNIT) else None


def speed_change(timeline: Timeline) -> SpeedChange | None:
    """The one largest change, if it lasted until watching began."""
    marks = [(each.wall_time, each.rate) for each in timeline.marks if each.rate]
    if timeline.is_interpolated or len(marks) < 2 * _FEWEST_MARKS:
        return None
    rates = [rate for _, rate in marks]
    at = _largest_step(rates)
    time, before, after = marks[at - 1][0], rates[:at], rates[at:]
    if min(len(before), len(after)) < _FEWEST_MARKS:
        return None
    if min(time - marks[0][0], marks[-1][0] - time) < _SHORTEST:
        return None
    slow, fast = sorted((before, after), key=median)
    is_clear = median(fast) > _CLEARLY * median(slow) and quantiles(fast)[0] > quantiles(slow)[2]
    lately = median(rates[-_LATELY:])
    lasts = abs(lately - median(after)) < abs(lately - median(before))
    return SpeedChange(time, median(before), median(after)) if is_clear and lasts else None


def _largest_step(rates: Sequence[float]) -> int:
    """Where their running sum is farthest from that of a steady rate."""
    mean = sum(rates) / len(rates)
    sums = list(accumulate(each - mean for each in rates))
    return 1 + max(range(len(sums)), key=lambda index: abs(sums[index]))
