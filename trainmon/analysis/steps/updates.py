"""The optimizer's own count of updates, and how many batches go into one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from trainmon.analysis.steps.counters import Count, Series
from trainmon.analysis.steps.loops import StepLoop

_SHORTEST_SPAN = 0.8
_USUAL_EPOCH = 100
_NEAR_A_WHOLE_NUMBER, _SHORT_GROUPS = 0.3, 0.06


@dataclass(frozen=True)
class Updates:
    series: Series
    count: Count

    @property
    def is_exact(self) -> bool:
        return self.series.latest.name in ("state", "trainer")


def updates_of(series: Sequence[Series]) -> Updates | None:
    """The trainer's count, or else that of the optimizer that steps most often."""
    own = (each.from_its_first() for each in series if each.latest.kind == "optimizer")
    found = [Updates(each, count) for each in own if (count := each.count())]
    found = [each for each in found if each.count.seconds >= _SHORTEST_SPAN]
    # A scheduler that stands still may count epochs.
    found = [u for u in found if u.series.latest.name != "scheduler" or u.count.steps > 2]

    def merit(each: Updates) -> tuple[bool, bool, float]:
        moves = each.count.steps > 0
        return (
            moves and each.series.latest.name == "trainer",
            moves and each.is_exact,
            each.count.steps,
        )

    return max(found, key=merit, default=None)


def accumulation_of(batches: Count, updates: Updates, epoch: int | None) -> int | None:
    """From the batches between the first update that was seen and the last."""
    series = updates.series
    seen = [(series.times[index], each.value) for index, each in series.readings.items()]
    moves = [(a, b, value) for (a, before), (b, value) in pairwise(seen) if value != before]
    if len(moves) < 2 or (made := moves[-1][2] - moves[0][2]) <= 0:
        return None
    since, until = moves[0][1], moves[-1][1]
    if not (rate := batches.rate_within(since, until)):
        return None
    ratio = rate * (until - since) / made
    whole = round(ratio)
    # An update is seen late by up to the time between two readings.
    late = min(rate * max(end - start for start, end, _ in (moves[0], moves[-1])), ratio)
    if whole < 1 or late / made > 1 or _counts_epochs(updates, ratio, epoch):
        return None
    return whole if abs(ratio - whole) <= max(_NEAR_A_WHOLE_NUMBER, _SHORT_GROUPS * whole) else None


def declared_accumulation(series: Sequence[Series]) -> int | None:
    settings = (each.latest.value for each in series if each.latest.kind == "accumulation")
    return next(filter(None, settings), None)


def accumulating_loop(levels: list[StepLoop]) -> int | None:
    """The length of a loop around backward, where the optimizer was seen only just outside it."""
    if len(levels) < 2 or levels[-1].updates or not levels[-2].updates:
        return None
    return next(filter(None, (each.latest.length for each in levels[-1].counters)), None)


def accumulation_by_loop(loop: Series, batches: Count, updates: Updates) -> int | None:
    """For updates too rare to time: the length of a loop that makes one each time it ends."""
    length, course = loop.latest.length, updates.count.course
    moves = [(a, b) for (a, before), (b, after) in pairwise(course) if after > before]
    if not (length and moves and batches.steps >= length) or updates.count.steps > len(moves) + 1:
        return None
    slack = 1.5 / batches.rate
    ends = batches.pass_ends
    at_an_end = (any(a - slack <= y and x <= b + slack for x, y in ends) for a, b in moves)
    is_scheduler = updates.series.latest.name == "scheduler"
    return length if all(at_an_end) and len(moves) <= len(ends) and not is_scheduler else None


def _counts_epochs(updates: Updates, batches_a_count: float, epoch: int | None) -> bool:
    return updates.series.latest.name == "scheduler" and 2 * batches_a_count > (
        epoch or _USUAL_EPOCH
    )
