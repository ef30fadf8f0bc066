"""How far measured growth may be carried forward, for anything that the job can use up."""

import math

from trainmon.analysis.host.memory import Supply, is_starting
from trainmon.analysis.outlook import run_seconds_left
from trainmon.analysis.summary import Summary
from trainmon.analysis.time_needed import ERROR

_FORESIGHT = 180  # Times as far as growth was watched: half an hour for a snapshot of 10 s.
_IF_YOUNG = 60  # A new heap can grow in a straight line for a while, and then settle.
_IF_UNEVEN = 30  # Growth with dips is more often a heap that is settling.
TRUSTED = 25  # So near the end, even a cache that is meant to fill is a danger.
FURTHEST = 86400.0  # Seconds. Too much changes in a day to look further.
_KEPT = 0.95  # Of a level that makes a warning, down to which one that is shown stays.
_YOUNG = 60.0  # Seconds, within which imports and first batches have filled a heap.


def leaks(summary: Summary, supply: Supply) -> bool:
    """A cache grows just like a leak, but it is full once the data has been seen."""
    if not (supply.growth and runs_out(summary, supply)):
        return False
    epoch = summary.pace.epoch
    outlasted_an_epoch = bool(epoch and epoch.seconds and supply.growth.seconds > epoch.seconds)
    took_the_room = supply.held > supply.size / 2
    return outlasted_an_epoch or took_the_room or within(supply, TRUSTED)


def runs_out(summary: Summary, supply: Supply) -> bool:
    tick = summary.living[-1]
    # To start a worker, the trainer pickles the data set, and that memory comes back.
    if not summary.pace.steps and any(is_starting(each, tick.time) for each in tick.processes):
        return False
    if not (supply.growth and supply.growth.straight):
        return within(supply, _IF_UNEVEN)
    young = any(tick.time - p.started < _YOUNG for p in tick.processes if p.role != "other")
    return within(supply, _IF_YOUNG if young else _FORESIGHT)


def within(supply: Supply, foresight: float) -> bool:
    growth = supply.growth
    return bool(growth and supply.time_left <= min(FURTHEST, foresight * growth.seconds))


def fails_in(supply: Supply) -> float:
    """A long extrapolation is too weak to go ahead of a loss that was measured."""
    return supply.time_left if within(supply, _IF_UNEVEN) else math.inf


def reaches(summary: Summary, value: float, level: float) -> bool:
    """For a level at which a resource is about to run out."""
    return value >= (_KEPT * level if "resource_limit" in summary.past.shown else level)


def outlives_the_run(summary: Summary, seconds: float) -> bool:
    """Whether the job will surely have ended by then, by its run's end or by its time limit."""
    left = run_seconds_left(summary)
    ends = (None if left is None else (1 + ERROR) * left, summary.host.seconds_allowed)
    return any(end is not None and end < seconds for end in ends)
