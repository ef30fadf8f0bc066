"""How sure a step rate is, where the samples have timed pauses that recur."""

import math
from collections.abc import Iterable

from trainmon.analysis.pauses.stalls import Stall
from trainmon.analysis.spread import MOST_PARTS, margin_of_mean
from trainmon.analysis.steps.counters import Count

_SHORTEST_PART, _MOSTLY_PAUSED = 0.7, 0.95


def margin_apart_from(stalls: Iterable[Stall], count: Count) -> float | None:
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
