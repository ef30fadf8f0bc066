"""How many environment steps a job makes in a second, over rollouts and updates alike."""

from collections.abc import Sequence

from trainmon.analysis.steps.bursts import over_whole_cycles
from trainmon.analysis.steps.counters import Count, Series


def environment_rate(series: Sequence[Series]) -> float | None:
    """By the trainer's own count, or else by the turns of the loop that acts."""
    for each in series:
        if each.latest.kind == "environment" and (count := each.from_its_first().count()):
            return over_whole_cycles(count).rate
    rates = [
        over_whole_cycles(count).rate * width
        for each in series
        if (width := _environments(each)) and (count := _turns(each, series))
    ]
    return max(rates, default=None) or None


def _environments(series: Series) -> int | None:
    return next(filter(None, (r.environments for r in reversed(series.readings.values()))), None)


def _turns(acting: Series, series: Sequence[Series]) -> Count | None:
    """A rollout may begin and end between two readings. The loop around it then tells."""
    at = acting.latest
    if at.kind == "variable":
        return acting.count()
    around = [
        each
        for each in series[: series.index(acting)]
        if each.latest.kind == "iterator"
        and each.latest.line != at.line
        and acting.readings.keys() <= each.readings.keys()
    ]
    return acting.count(around[-1] if around else None)
