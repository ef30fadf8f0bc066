"""When the job's checkpoints come, by the best that is known."""

from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from trainmon.analysis.outlook import upcoming_of
from trainmon.analysis.summary import Summary
from trainmon.schema.records import Saving

_OVERDUE = 2.0  # Periods, after which the times of the files say nothing of the next.


class Saves(NamedTuple):
    """All in seconds."""

    next_in: float | None = None
    period: float | None = None
    length: float = 0.0
    last_ago: float | None = None


def saving_of(summary: Summary) -> Saving | None:
    return next((t.records.saving for t in reversed(summary.ticks) if t.records), None)


def saves_of(summary: Summary) -> Saves:
    """By the job's own schedule, or else by the saves that were watched, or else by its files."""
    known = [_scheduled(summary), _watched(summary), _on_the_disk(summary)]
    return Saves(
        next_in=next((each.next_in for each in known if each.next_in is not None), None),
        period=next((each.period for each in known if each.period), None),
        length=max(each.length for each in known),
        last_ago=min((each.last_ago for each in known if each.last_ago is not None), default=None),
    )


def _scheduled(summary: Summary) -> Saves:
    save = next((each for each in upcoming_of(summary) if each.kind == "checkpoint"), None)
    if save is None:
        return Saves()
    rate = summary.ledger.rate
    period = save.period_steps / rate if save.period_steps and rate else None
    return Saves(save.seconds, period, save.length_seconds or 0.0)


def _watched(summary: Summary) -> Saves:
    entries = (e for account, e in summary.ledger.entries.items() if account.kind == "checkpoint")
    entry = next((each for each in entries if each.episodes), None)
    if entry is None:
        return Saves()
    ago = max(0.0, summary.ticks[-1].time - entry.episodes[-1].start)
    if not (entry.recurs and entry.period):
        return Saves(last_ago=ago)
    return Saves(max(0.0, entry.period - ago), entry.period, entry.length or 0.0, ago)


def _on_the_disk(summary: Summary) -> Saves:
    saving, tick = saving_of(summary), summary.living[-1]
    if not (saving and saving.checkpoints and tick.trainer):
        return Saves()
    ago = max(0.0, tick.wall_time - saving.checkpoints[-1].wall_time)
    # Between those from before a restart lies the time in the queue too.
    started = tick.wall_time - (tick.time - tick.trainer.started)
    times = [each.wall_time for each in saving.checkpoints if each.wall_time >= started]
    gaps = [after - before for before, after in pairwise(times)]
    period = median_low(gaps) if gaps else 0.0
    if ago >= _OVERDUE * period:
        return Saves(last_ago=ago)
    return Saves(max(0.0, period - ago), period, last_ago=ago)
