"""The stretches in which the step counter hardly moved, for far longer than a step."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from trainmon.analysis.steps.counters import Count

Span = tuple[float, float]
_LONG = 3  # Steps. The readings come unevenly, so one step can look like two.
_FEWEST_STEPS = 2  # One whole step lies between them.


def long_stands(count: Count) -> list[Span]:
    """Longest first. Each that is taken out makes the steps that remain look shorter."""
    found: list[Span] = []
    steps, seconds = count.steps, count.seconds
    for start, end, rise in sorted(_stretches(count), key=lambda each: each[0] - each[1]):
        other_steps, other_seconds = steps - rise, seconds - (end - start)
        if other_steps < _FEWEST_STEPS:
            continue
        if end - start >= _LONG * max(1.0, rise) * other_seconds / other_steps:
            found.append((start, end))
            steps, seconds = other_steps, other_seconds
    return found


def rate_without(count: Count, stands: Sequence[Span]) -> float | None:
    steps = count.steps - sum(count.steps_within(*each) for each in stands)
    seconds = count.seconds - sum(end - start for start, end in stands)
    return steps / seconds if steps >= _FEWEST_STEPS and seconds > 0 else None


def overlap(one: Span, other: Span) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]


def _stretches(count: Count) -> list[tuple[float, float, float]]:
    """From each rise to the next, with its steps. Outside its loop, a counter has no readings."""
    rises = [next(run) for _, run in groupby(count.course, key=lambda point: point[1])]
    points = [*rises, count.course[-1]]
    return [(a[0], b[0], b[1] - a[1]) for a, b in pairwise(points) if b[0] > a[0]]
