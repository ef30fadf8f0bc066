"""Advice on making a pause rarer, by the setting or the line that schedules it."""

import math
from collections import defaultdict
from dataclasses import replace

from msgspec import structs

from trainmon.analysis.ledger.bookings import total
from trainmon.analysis.ledger.entries import Entry
from trainmon.analysis.stacks.patterns import VALIDATION_PASS
from trainmon.analysis.summary import Summary
from trainmon.frameworks.dialect import Change, Pause, Rarer
from trainmon.frameworks.pattern import first_match
from trainmon.rules.actions import action_of, dialect_of, framework_of, with_option
from trainmon.rules.gain import gain, narrowed
from trainmon.rules.recurring import is_only_logged, recurring, steps_between
from trainmon.schema.report import Action, Location, Speedup
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.setup import Interval
from trainmon.units import timespan

_VERBS: dict[Pause, str] = {"validation": "Validate", "checkpoint": "Save", "logging": "Log"}
_MOST_COST = 0.99  # A pause that seems to take all the time still has steps between.
_MOST_CALLERS = 3  # More lines than that make no sentence.
_FAIR_PART = 0.2  # Of the costliest caller. Leaving out a smaller one hardly changes the gain.
_LOST_WORK = "A failure then loses more work."


def less_often(summary: Summary, entry: Entry, pause: Pause, tolerable: float) -> Action:
    """By the whole factor that brings its cost down to the `tolerable` share."""
    times = times_too_costly(entry, tolerable)
    change, location = _change(summary, entry, pause, times)
    if pause == "validation":
        change = _with_what_counts_validations(summary, change, times)
    elif pause == "checkpoint":
        change = replace(change, price=change.price or _LOST_WORK)
    aim = f"{_VERBS[pause]} {times} times less often"
    if entry.period and entry.length:
        aim += f", every {timespan(times * (entry.period - entry.length) + entry.length)}"
    action = action_of(summary, change, gain_of(summary, entry, times), aim=aim, location=location)
    return structs.replace(action, times=times)


def times_too_costly(entry: Entry, tolerable: float) -> int:
    cost = min(entry.cost, _MOST_COST)
    return max(2, math.ceil(cost * (1 - tolerable) / (tolerable * (1 - cost))))


def gain_of(summary: Summary, entry: Entry, times: int) -> Speedup:
    """Of making a pause so many times rarer or shorter."""
    saved = gain(summary, entry.cost, entry.margin, removable=1 - 1 / times, gpu_bound=False)
    return narrowed(summary, saved)


def _with_what_counts_validations(summary: Summary, change: Change, times: int) -> Change:
    """Early stopping and plateau schedulers count validations, and not steps."""
    if change.effect == "training":
        return change
    if name := summary.setup.counts_validations:
        price = f"If {name} counts validations, it reacts {times} times later unless you lower it."
        return replace(change, effect="training", price=price)
    price = "The best checkpoint is then chosen among fewer."
    return replace(change, price=change.price or price)


def _change(
    summary: Summary, entry: Entry, pause: Pause, times: int
) -> tuple[Change, Location | None]:
    if interval := _interval_around(summary, entry):
        return _wider(summary, entry, interval, pause, times), summary.code.location(interval.at)
    if _is_the_frameworks(summary, entry, pause):
        epoch, steps = summary.pace.epoch, summary.pace.steps
        updates = math.ceil(epoch.steps / (steps.accumulation or 1)) if epoch and steps else None
        change = dialect_of(summary).less_often(pause, Rarer(times, updates))
        return change or Change(words="widen its interval, in its own unit"), None
    if loop := _shared_loop(summary, entry):
        words = f"in all but one of {times} epochs, skip the pass at {loop} that does not train"
        return Change(words=words), loop
    if not (callers := _callers(summary, entry)):
        return Change(words="widen its interval"), None
    lines = " and ".join(map(str, callers))
    return Change(words=f"skip all but one in {times} of the calls at {lines}"), callers[0]


def _shared_loop(summary: Summary, entry: Entry) -> Location | None:
    """The training loop, if most of the pause is a pass of it that only validates."""
    passes = [each for each in entry.bookings if each.stack[:1] == (VALIDATION_PASS,)]
    if total(passes) <= total(entry.bookings) / 2:
        return None
    loops = (at for at in summary.code.loops(passes[0].stack) if at.loop.shared)
    frames = (Frame(at.file, at.loop.line, at.function) for at in loops)
    return next(map(summary.code.location, frames), None)


def _callers(summary: Summary, entry: Entry) -> list[Location]:
    """The job's own lines that start a fair part of the pause, costliest first."""
    shares: dict[Frame, float] = defaultdict(float)
    reader = summary.trainer.reader if summary.trainer and not is_only_logged(entry) else None
    for each in entry.bookings:
        calls = reader.call_of(each.stack) if reader else each.stack
        if own := [frame for frame in calls if summary.code.is_own(frame)]:
            shares[own[-1]] += each.share
    costliest = sorted(shares, key=lambda frame: -shares[frame])[:_MOST_CALLERS]
    named = (each for each in costliest if shares[each] >= _FAIR_PART * shares[costliest[0]])
    return list(map(summary.code.location, named))


def _wider(summary: Summary, entry: Entry, interval: Interval, pause: Pause, times: int) -> Change:
    every, at = times * interval.every, summary.code.location(interval.at)
    change = Change(words=f"change the interval at {at} from {interval.every} to {every}")
    if _may_outgrow_its_counter(summary, entry, interval, every):
        return replace(change, also="Test a counter that runs on across epochs, or it never fires.")
    if interval.option:
        change = with_option(interval.option, every)
    saving = recurring(summary, "checkpoint")
    if pause != "checkpoint" and saving and _interval_around(summary, saving) == interval:
        change = replace(change, price=f"Checkpoints become as rare. {_LOST_WORK}")
    return change


def _may_outgrow_its_counter(
    summary: Summary, entry: Entry, interval: Interval, every: int
) -> bool:
    """A batch's index starts again in each epoch, and never reaches a longer interval."""
    if interval.runs_on:
        return False
    epoch, between = summary.pace.epoch, steps_between(summary, entry)
    if epoch is None or every <= epoch.steps or (interval.count or 0) > epoch.steps:
        return False
    counts_epochs = between is not None and between >= interval.every * epoch.steps / 2
    return not counts_epochs


def _interval_around(summary: Summary, entry: Entry) -> Interval | None:
    """The innermost test that most of the pause runs under."""

    def share(interval: Interval) -> float:
        return total(each for each in entry.bookings if interval.guards(each.stack))

    tests = (each for each in summary.setup.intervals if each.tests)
    around = [each for each in tests if share(each) > entry.cost / 2]
    return min(around, key=lambda each: each.lines[1] - each.lines[0], default=None)


def _is_the_frameworks(summary: Summary, entry: Entry, pause: Pause) -> bool:
    """Its setting does nothing for a pause that a callback of the user's starts."""
    framework = framework_of(summary)
    if framework is None:
        return False
    if is_only_logged(entry):
        return True  # A callback's own interval would have been found by its period.

    def is_its_own(stack: Stack) -> bool:
        loop = first_match(framework.trainer, stack)
        start = first_match(framework.phases.get(pause, ()), stack)
        if loop is None:
            return False
        # A subclass may override the method that starts it.
        between = stack[loop:] if start is None else stack[loop:start]
        overridden = stack[start].name if start is not None else None
        return not any(summary.code.is_own(f) and f.name != overridden for f in between)

    return total(each for each in entry.bookings if is_its_own(each.stack)) > entry.cost / 2
