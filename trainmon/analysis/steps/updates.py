"""The optimizer's own count of updates, and how many batches go into one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.counters import Count, Series, long_enough
from trainmon.analysis.steps.loops import StepLoop

MORE_THAN_AN_ACCUMULATION = 32  # Batches. Few jobs put more into one update.
_OVERDUE = 4  # Times the usual batches of an update. Warm-up changes them by less.
_EDGE = 0.1  # Of a stretch. The counters and the samples are read at different times.
_BUILT_OFTEN = 2  # Times in a window. One fall may be a checkpoint that was loaded.
_USUAL_EPOCH = 100  # Batches, where the length is unknown. No accumulation comes near it.
_NEAR_A_WHOLE_NUMBER = 0.3  # What the readings at two edges can be off by.
_SHORT_GROUPS = 0.06  # Of an accumulation. An epoch's last update has fewer batches.


@dataclass(frozen=True)
class Updates:
    series: Series
    count: Count

    @property
    def is_exact(self) -> bool:
        return self.series.latest.name in ("state", "trainer")

    @property
    def is_scheduler(self) -> bool:
        return self.series.latest.name == "scheduler"

    @property
    def rises(self) -> list[tuple[float, float, float]]:
        """The times between which the count rose, and by how much."""
        return [(a, b, m - n) for (a, n), (b, m) in pairwise(self.count.course) if m > n]


def _is_built_anew(optimizers: list[Series]) -> bool:
    """One takes over from another, so none of them has counted for the whole window."""
    spans = sorted((min(each.readings), max(each.readings)) for each in optimizers)
    in_turn = len(spans) > 1 and all(a[1] < b[0] for a, b in pairwise(spans))
    # A new one may take the last one's place in memory, and then its count falls.
    pairs = (pair for each in optimizers for pair in pairwise(each.readings.values()))
    return in_turn or sum(after.value < before.value for before, after in pairs) >= _BUILT_OFTEN


def updates_of(series: Sequence[Series]) -> Updates | None:
    """The trainer's count, or else that of the optimizer that steps most often."""
    optimizers = [each for each in series if each.latest.kind == "optimizer"]
    by_source = ([e for e in optimizers if e.latest.name == name] for name in ("state", "version"))
    if any(map(_is_built_anew, by_source)):
        optimizers = [each for each in optimizers if each.latest.name == "trainer"]
    own = (each.from_its_first() for each in optimizers)
    found = [Updates(each, count) for each in own if (count := long_enough(each.count()))]
    # A scheduler that stands still may count epochs.
    found = [each for each in found if not each.is_scheduler or each.count.steps > 2]

    def merit(each: Updates) -> tuple[bool, bool, float]:
        is_good = each.is_exact and each.count.steps > 0
        return is_good, is_good and each.series.latest.name == "trainer", each.count.steps

    return max(found, key=merit, default=None)


def checked(batches: Count, level: StepLoop, updates: Updates, trainer: TrainerTime) -> Count:
    """Without the batches of any long stretch with neither an update nor a backward pass."""
    rises = pairwise(updates.rises)
    an_update = [batches.steps_within(a, b) / made for (_, a, _), (_, b, made) in rises]
    # Until two updates were seen, a loop that is known to learn may be in one long accumulation.
    may_accumulate = not an_update and any(each.learns for each in level.counters)
    if may_accumulate or updates.is_scheduler or not updates.series.latest.value:
        return batches
    most = max(MORE_THAN_AN_ACCUMULATION, _OVERDUE * median_low(an_update or [0.0]))
    for since, until in updates.count.stands():
        if batches.steps_within(since, until) > most and not _learns(trainer, since, until):
            batches = batches.without(since, until)
    return batches


def _learns(trainer: TrainerTime, since: float, until: float) -> bool:
    """It may have, too, where nothing was sampled."""
    edge = (until - since) * _EDGE
    phases = {each.phase for each in trainer.timeline if since + edge < each.start < until - edge}
    return not phases or not phases.isdisjoint(("backward", "optimizer"))


def accumulation_of(batches: Count, updates: Updates, epoch: int | None) -> int | None:
    """From the batches between the first update that was seen and the last."""
    rises = updates.rises
    if not rises or not (rate := batches.rate_within(rises[0][1], rises[-1][1])):
        return None
    made = sum(rise for _, _, rise in rises[1:])
    ratio = batches.steps_within(rises[0][1], rises[-1][1]) / made
    whole = round(ratio)
    # An update is seen late by up to the time between two readings.
    late = min(rate * max(end - start for start, end, _ in (rises[0], rises[-1])), ratio)
    counts_epochs = updates.is_scheduler and 2 * ratio > (epoch or _USUAL_EPOCH)
    if whole < 1 or late > made or counts_epochs:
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
    length, made = loop.latest.length or 0, updates.count.course[-1][1]
    is_shown = batches.steps >= length > 0 and made == batches.restarts > 0
    return length if is_shown and not updates.is_scheduler else None
