"""A count that rises in bursts, between rollouts or other pauses that recur."""

from trainmon.analysis.steps.counters import Count

_SHORTEST_PAUSE = 0.2  # Seconds. A shorter one falls between two readings.
_FEWEST_STEPS_MISSED = 2  # A count also stands still within every step.
_ALIKE = 0.4  # Of the longest pause. A much shorter one has another cause.
_OVERDUE = 2.0  # Periods. With so long outside the cycles, the job has changed its ways.


def over_whole_cycles(count: Count) -> Count:
    """A window that holds a few cycles and a half would bend the rate."""
    rate = _rate_of_cycles(count, _pauses_in(count))
    return count if rate is None else count._replace(steps=rate * count.seconds)


def _pauses_in(count: Count) -> list[tuple[float, float]]:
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
