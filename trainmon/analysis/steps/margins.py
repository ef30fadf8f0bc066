"""How sure a step rate is, where the samples have timed pauses that recur."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from trainmon.analysis.ledger.entries import Entry
from trainmon.analysis.spread import MOST_PARTS, margin_of_mean
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.bursts import margin_between_pauses
from trainmon.analysis.steps.counters import Count
from trainmon.analysis.steps.pace import pace_of
from trainmon.schema.pace import Steps
from trainmon.schema.tick import Tick
from trainmon.units import rounded

_TWO_TICKS = 1.9

_SHORTEST_PART, _MOSTLY_PAUSED = 0.7, 0.95


def with_margin(
    steps: Steps,
    ticks: Sequence[Tick],
    trainer: TrainerTime,
    whole: Count | None,
    stalls: Iterable[Entry],
) -> Steps:
    """From the rates in equal parts of the window. Stack cycles are too rough for that."""
    for margin in (margin_apart_from(stalls, whole), margin_between_pauses(whole)) if whole else ():
        if margin is not None:
            return replace(steps, margin=rounded(margin))
    times = [tick.time for tick in ticks]
    seconds = times[-1] - times[0]
    count = 0 if steps.source == "cycles" else min(MOST_PARTS, int(seconds / _TWO_TICKS))
    edges = [bisect_left(times, times[0] + seconds * part / count) for part in range(count)]
    parts = (ticks[start : end + 1] for start, end in pairwise([*edges, len(ticks)]))
    found = (pace_of(part, trainer, seconds / count).steps for part in parts if len(part) > 1)
    rates = [each.per_second for each in found if each and each.source == steps.source]
    return replace(steps, margin=rounded(margin_of_mean(rates)))


def margin_apart_from(stalls: Iterable[Entry], count: Count) -> float | None:
    """In doubt are the rate between the pauses, and their share of the time in the long run."""
    timed = [each for each in stalls if each.recurs and each.period]
    episodes = [episode for each in timed for episode in each.episodes]

    def stepping(since: float, until: float) -> float:
        inside = ((e, min(until, e.end) - max(since, e.start)) for e in episodes)
        paused = (e.seconds * overlap / (e.end - e.start) for e, overlap in inside if overlap > 0)
        return until - since - sum(paused)

    (since, before), end = count.course[0], count.course[-1][0]
    share, cost = stepping(since, end) / (end - since), sum(each.cost for each in timed)
    if not timed or cost > _MOSTLY_PAUSED:
        return None
    length, rates = max(_SHORTEST_PART, stepping(since, end) / MOST_PARTS), []
    # Parts end at readings, since the count between two is not known.
    for time, steps in count.course:
        if (seconds := stepping(since, time)) >= length:
            rates.append((steps - before) / seconds)
            since, before = time, steps
    if (margin := margin_of_mean(rates)) is None:
        return None
    of_share = math.hypot(share - (1 - cost), *(each.margin for each in timed))
    return math.hypot(margin * share, count.rate * of_share / (1 - cost))
