"""What is to come: the next pauses, and the time that the run has left."""

import math
from typing import NamedTuple

from trainmon.analysis.ledger.entries import Entry
from trainmon.analysis.ledger.ledger import is_scheduled_by
from trainmon.analysis.steps.schedules import Schedule
from trainmon.analysis.summary import Summary
from trainmon.schema.report import Kind, Upcoming

_FEWEST_STEPS = 3  # Apart. What comes more often is a part of the steps, and no pause.


class _Planned(NamedTuple):
    kind: Kind
    schedule: Schedule
    entry: Entry | None
    """What has been seen of it."""

    @property
    def length(self) -> float | None:
        return self.entry.length if self.entry else None


def upcoming_of(summary: Summary) -> list[Upcoming]:
    """Soonest first. One that would come after the run's end is left out."""
    planned = _planned(summary)
    if not (rate := _between_pauses(summary, planned)):
        return []
    found = [
        Upcoming(
            each.kind,
            summary.code.location(each.schedule.location) if each.schedule.location else None,
            round(each.schedule.steps_left / rate + _pauses_before(each, planned), 1),
            each.schedule.period_steps,
            each.length and round(each.length, 2),
        )
        for each in planned
    ]
    end = run_seconds_left(summary)
    in_time = (each for each in found if end is None or each.seconds <= end + 1)
    return sorted(in_time, key=lambda each: each.seconds)


def unmeasured(summary: Summary) -> list[Upcoming]:
    """Those that have no length, and whose turn has not come while we watched."""
    planned, count = _planned(summary), summary.pace.count
    seconds = summary.ticks[-1].time - min(summary.past.began, summary.ticks[0].time)
    watched = count.rate * seconds if count else 0.0
    passed = (e for e in planned if e.schedule.period_steps - e.schedule.steps_left < watched)
    seen = {(each.kind, each.schedule.period_steps) for each in passed}
    unknown = (each for each in upcoming_of(summary) if each.length_seconds is None)
    return [each for each in unknown if (each.kind, each.period_steps) not in seen]


def under_way(summary: Summary) -> Kind | None:
    """A scheduled pause that began while we watched, and whose end will give its length."""
    trainer, count = summary.trainer, summary.pace.count
    if not (trainer and count):
        return None
    end = trainer.timeline[-1].end
    unsampled_steps = count.steps_within(end, math.inf) + 1
    for each in (each for each in _planned(summary) if each.length is None):
        last = each.entry.episodes[-1] if each.entry else None
        period = each.schedule.period_steps
        since = period - each.schedule.steps_left
        # One that came before too, and was not seen, is too brief to matter.
        has_just_come = since <= unsampled_steps and count.steps < period + since
        if (not last.cut and last.end >= end) if last else has_just_come:
            return each.kind
    return None


def run_seconds_left(summary: Summary) -> float | None:
    """With the pauses that are known."""
    return in_the_long_run(summary, summary.pace.run.seconds_left) if summary.pace.run else None


def in_the_long_run(summary: Summary, seconds: float | None) -> float | None:
    """Rare pauses count at their cost in the long run, whether or not the window holds one."""
    steps, rate = summary.pace.steps, summary.ledger.rate
    return round(seconds * steps.per_second / rate, 3) if seconds and steps and rate else seconds


def _planned(summary: Summary) -> list[_Planned]:
    """What was seen of a schedule says more of its kind than its source does."""
    found: dict[tuple[Kind, object], _Planned] = {}
    for schedule in summary.schedules:
        if schedule.period_steps < _FEWEST_STEPS:
            continue
        entries = summary.ledger.entries.items()
        seen = {a.kind: e for a, e in entries if e.is_pause and is_scheduled_by(a, e, schedule)}
        kinds = [schedule.kind] if schedule.kind else [k for k, e in seen.items() if e.recurs]
        for kind in kinds:
            found.setdefault((kind, schedule.location), _Planned(kind, schedule, seen.get(kind)))
    return list(found.values())


def _between_pauses(summary: Summary, planned: list[_Planned]) -> float | None:
    """Steps a second, without the scheduled pauses and without what happened only once."""
    ledger, steps = summary.ledger, summary.pace.steps
    scheduled = [each.entry for each in planned]
    apart = [each for each in ledger.entries.values() if each in scheduled or not each.recurs]
    if ledger.is_paused and ledger.rate:
        return ledger.rate / max(1e-9, 1 - sum(each.cost for each in apart if each.recurs))
    stepping = 1 - sum(each.share for each in apart)
    return steps.per_second / stepping if steps and stepping > 0 else None


def _pauses_before(pause: _Planned, planned: list[_Planned]) -> float:
    """Their seconds, as far as those are known."""
    seconds = 0.0
    for other in planned:
        ahead = pause.schedule.steps_left - other.schedule.steps_left
        if other.length and ahead > 0:
            seconds += other.length * math.ceil(ahead / other.schedule.period_steps)
    return seconds
