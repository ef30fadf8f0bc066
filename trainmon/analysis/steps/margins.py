"""How sure a window's step rate is, from the rate between its pauses and from their share."""

import math
from collections.abc import Sequence
from itertools import pairwise

from trainmon.analysis.ledger.accounts import Episode
from trainmon.analysis.ledger.entries import Entry
from trainmon.analysis.ledger.ledger import Ledger
from trainmon.analysis.spread import MOST_PARTS, if_telling, margin_of_mean
from trainmon.analysis.steps.counters import Count

_SHORTEST_PART = 0.3  # Seconds of steps, which hold a few readings.
_SHORTEST_WINDOW = 5.0  # Seconds. The parts of a shorter one miss how a machine's speed wanders.


def margin_of_rate(count: Count, ledger: Ledger) -> float | None:
    """Half a 95% interval. A pause is no noise: in doubt is only its share in the long run.

    The window may hold more or less of a pause than that share, which for one that came only once
    may be nothing.
    """
    pauses = [each for each in ledger.entries.values() if each.is_pause]
    parts = _parts(count, [episode for each in pauses for episode in each.episodes])
    noise = margin_of_mean([steps / seconds for steps, seconds in parts])
    if noise is None or count.seconds < _SHORTEST_WINDOW:
        return None
    between = sum(steps for steps, _ in parts) / sum(seconds for _, seconds in parts)
    recurring = [each for each in pauses if each.recurs]
    in_the_long_run = between * (1 - sum(each.cost for each in recurring))
    of_shares = (between * _margin_of_cost(each) for each in recurring)
    margin = math.hypot(count.rate * noise / between, count.rate - in_the_long_run, *of_shares)
    return if_telling(margin, count.rate)


def _margin_of_cost(pause: Entry) -> float:
    """From how its length varies. The window's edges may have cut the first and the last."""
    of_length = margin_of_mean([each.seconds for each in pause.episodes[1:-1]])
    if of_length is None or pause.period is None:
        return pause.margin
    return (1 - pause.cost) * of_length / pause.period  # A longer pause has a longer period too.


def _parts(count: Count, pauses: Sequence[Episode]) -> list[tuple[float, float]]:
    """The steps and seconds of about equal parts of the time between the pauses."""
    # Parts end where the count has just moved, so that they hold whole steps.
    moves = [now for before, now in pairwise(count.course) if now[1] > before[1]]
    course = [(time - _paused_until(time, pauses), steps) for time, steps in moves]
    if not course:
        return []
    length = max(_SHORTEST_PART, (course[-1][0] - course[0][0]) / MOST_PARTS)
    edges = course[:1]
    for time, steps in course:
        if time - edges[-1][0] >= length:
            edges.append((time, steps))
    edges[-1] = course[-1]
    return [(after - before, end - start) for (start, before), (end, after) in pairwise(edges)]


def _paused_until(time: float, pauses: Sequence[Episode]) -> float:
    begun = (each for each in pauses if each.start < min(time, each.end))
    return sum(e.seconds * min(1.0, (time - e.start) / (e.end - e.start)) for e in begun)
