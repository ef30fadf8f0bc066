"""A count that rises in bursts, between rollouts or other pauses that recur."""

import math
from itertools import pairwise
from statistics import median

from trainmon.analysis.spread import MOST_PARTS, margin_of_mean
from trainmon.analysis.steps.counters import Count

_SHORTEST_PAUSE = 0.2  # Seconds. A shorter one falls between two readings.
_FEWEST_STEPS_MISSED = 2  # A count also stands still within every step.
_ALIKE = 0.4  # Of the longest pause. A much shorter one has another cause.
_OVERDUE = 2.0  # Periods. With so long outside the cycles, the job has changed its ways.
_PARTS_OF_BURSTS = 6  # Enough for a spread.


def over_whole_cycles(count: Count) -> Count:
    """A window that holds a few cycles and a half would bend the rate."""
    rate = _rate_of_cycles(count, pauses_in(count))
    return count if rate is None else count._replace(steps=rate * count.seconds)


def margin_between_pauses(count: Count) -> float | None:
    """Half a 95% interval of the rate. None unless pauses recur.

    They are part of the rate. Only how the cycles differ is in doubt, and where the window cut one.
    """
    pauses = pauses_in(count)
    if not (rate := _rate_of_cycles(count, pauses)):
        return None
    ends = [end for _, end in pauses]
    ends = ends[:: math.ceil(len(ends) / (MOST_PARTS + 1))]
    margin = margin_of_mean([(count.rate_within(*cycle) or rate) for cycle in pairwise(ends)])
    if margin is None:
        edges = [count.course[0][0], *(t for pause in pauses for t in pause), count.course[-1][0]]
        bursts = list(zip(edges[::2], edges[1::2], strict=True))
        length = sum(end - start for start, end in bursts) / _PARTS_OF_BURSTS
        rates = [each for burst in bursts for each in _rates_within(count, *burst, length)]
        if (spread := margin_of_mean(rates)) is None:
            return None
        margin = rate * spread / median(rates)
    return math.hypot(margin, count.rate - rate)


def pauses_in(count: Count) -> list[tuple[float, float]]:
    """The longest times in which it stood still, but for those that the window's edges cut."""
    stands = [(a, b) for a, b in count.stands() if count.course[0][0] < a < b < count.course[-1][0]]
    if not (stands and count.steps):
        return []
    longest = max(end - start for start, end in stands)
    least = max(_SHORTEST_PAUSE, _FEWEST_STEPS_MISSED / count.rate, _ALIKE * longest)
    return [(start, end) for start, end in stands if end - start >= least]


def _rate_of_cycles(count: Count, pauses: list[tuple[float, float]]) -> float | None:
    if len(pauses) < 2:
        return None
    first, last = pauses[0][1], pauses[-1][1]
    period = (last - first) / (len(pauses) - 1)
    before, after = pauses[0][0] - count.course[0][0], count.course[-1][0] - last
    return count.rate_within(first, last) if max(before, after) < _OVERDUE * period else None


def _rates_within(count: Count, start: float, end: float, length: float) -> list[float]:
    parts = round((end - start) / length) if length else 0
    edges = [start + (end - start) * part / parts for part in range(parts + 1)] if parts else []
    return [rate for part in pairwise(edges) if (rate := count.rate_within(*part))]
