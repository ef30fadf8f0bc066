"""What is to come: the next pauses, and the time that the run has left."""

import math
from typing import NamedTuple

from trainmon.analysis.ledger.entries import Entry
from trainmon.analysis.ledger.ledger import is_scheduled_by
from trainmon.analysis.steps.schedules import Schedule
from trainmon.analysis.steps.stands import long_stands, overlap, rate_without
from trainmon.analysis.summary import Summary
from trainmon.schema.report import Kind, Upcoming

_A_STEP = 1.5  # A test may come before or after the step, and is read a little apart from it.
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
    """Soonest first. A pause of unknown length that comes before one counts as nothing."""
    planned = _planned(summary)
    if not planned or not (rate := _between_pauses(summary, planned)):
        return []
    waited = _standing_for(summary)
    rest = 0.0 if waited is None else max(0.0, _length_of_this_one(planned) - waited)
    found = [
        Upcoming(
            each.kind,
            summary.code.location(each.schedule.location) if each.schedule.location else None,
            round(rest + each.schedule.steps_left / rate + _pauses_before(each, planned), 1),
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
    schedules = [each for each in summary.schedules if each.period_steps >= _FEWEST_STEPS]
    is_pausing = bool(schedules) and _standing_for(summary) is not None
    for schedule in schedules:
        if is_pausing and schedule.steps_left <= _A_STEP:
            schedule = schedule._replace(steps_left=schedule.period_steps)
        entries = summary.ledger.entries.items()
        seen = {a.kind: e for a, e in entries if e.is_pause and is_scheduled_by(a, e, schedule)}
        kinds = [schedule.kind] if schedule.kind else [k for k, e in seen.items() if e.recurs]
        for kind in kinds:
            found.setdefault((kind, schedule.location), _Planned(kind, schedule, seen.get(kind)))
    return list(found.values())


def _standing_for(summary: Summary) -> float | None:
    """The seconds of a pause that is under way at the window's end."""
    count = summary.pace.count
    if count is None:
        return None
    end = count.course[-1][0]
    still = ((a, b) for a, b in long_stands(count) if not count.steps_within(a, b))
    return next((b - a for a, b in still if b >= end), None)


def _between_pauses(summary: Summary, planned: list[_Planned]) -> float | None:
    """Steps a second, without the scheduled pauses and without what happened only once.

    The counter shows those better than the samples do, which come late. Its other stands count,
    such as the waits for workers whose batches come in bursts.
    """
    ledger, count, trainer = summary.ledger, summary.pace.count, summary.trainer
    scheduled = [each.entry for each in planned]
    apart = [each for each in ledger.entries.values() if each in scheduled or not each.recurs]
    if not (count and trainer) or (ledger.is_paused and ledger.rate):
        return ledger.rate and ledger.rate / max(1e-9, 1 - sum(e.cost for e in apart if e.recurs))
    spans = [(each.start, each.end) for entry in apart for each in entry.episodes]
    spans += [
        *count.pass_ends,
        (-math.inf, count.course[0][0]),
        (trainer.timeline[-1].end, math.inf),
    ]
    stands = [each for each in long_stands(count) if any(overlap(each, span) for span in spans)]
    return rate_without(count, stands)


def _length_of_this_one(planned: list[_Planned]) -> float:
    """Of all that are due just now, as far as those are known."""
    due = (e for e in planned if e.schedule.period_steps - e.schedule.steps_left <= _A_STEP)
    return sum(each.length or 0.0 for each in due)


def _pauses_before(pause: _Planned, planned: list[_Planned]) -> float:
    """Their seconds, as far as those are known."""
    seconds = 0.0
    for other in planned:
        ahead = pause.schedule.steps_left - other.schedule.steps_left
        if other.length and ahead > 0:
            seconds += other.length * math.ceil(ahead / other.schedule.period_steps)
    return seconds
