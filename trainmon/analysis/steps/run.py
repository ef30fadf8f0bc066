"""How far the whole run has come, as its progress bar counts, and how far a validation pass."""

import math
from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.bursts import over_whole_cycles
from trainmon.analysis.steps.counters import Series
from trainmon.analysis.steps.loops import StepLoop
from trainmon.analysis.steps.repeats import may_run_again
from trainmon.analysis.steps.updates import Updates
from trainmon.schema.pace import Epoch, Run, Steps, ValidationPass
from trainmon.schema.progress import LoopCounter

_SAME_RATE = 0.15  # Two counts of the same events differ by what the window's edges cut.
_FEWEST_TURNS = 2  # One turn gives no period.
_SHORTEST_SPAN = 0.5  # Seconds, which hold a few readings.


def run_of(
    outer: list[StepLoop],
    series: Sequence[Series],
    steps: Steps,
    epoch: Epoch | None,
    updates: Updates | None,
    trainer: TrainerTime,
) -> Run | None:
    """`outer` are the loops from the outermost to the one that turns once a step."""
    run = Run(update=updates.series.latest.value if updates and updates.is_exact else None)
    epochs = next((each.latest for each in series if each.latest.kind == "epochs"), None)
    if epochs is None and epoch and len(outer) > 1 and _passes_over_data(outer[-1], epoch):
        epochs = own.latest if (own := _iterator(outer[-2])) else None
    loop = epochs
    if epochs:
        run = _by_epochs(run, epochs, epoch, steps)
    elif outer and (whole := _iterator(outer[0])):
        inner = _iterator(outer[1]) if len(outer) == 2 else None
        accumulates = inner is not None and inner.latest.length == steps.accumulation
        run, loop = _by_one_loop(run, whole, steps, accumulates), whole.latest
    for counter in (each.latest for each in series if each.latest.name == "trainer"):
        if counter.kind != "accumulation":
            loop = counter
        if counter.kind == "optimizer":
            run = replace(run, update=counter.value, updates=counter.length or run.updates)
            run = _ending_sooner(run, counter, steps.updates_per_second)
        elif counter.kind == "environment":
            run = _ending_sooner(run, counter, steps.environment_steps_per_second)
    if loop and run.seconds_left is not None and may_run_again(loop, series, trainer):
        run = replace(run, seconds_left=None)
    return run if run != Run() else None


def validation_of(series: Sequence[Series], trainer: TrainerTime) -> ValidationPass | None:
    """The pass that is under way at the window's end."""
    stacks = trainer.within("validation")
    loops = {(at.file, at.loop.line) for stack in stacks for at in trainer.code.loops(stack)}
    stepping = {(at.file, at.loop.line) for at in trainer.step_loops if at.loop.trains}
    found = [
        each
        for each in series
        if each.now is not None and each.latest.length and not each.latest.learns
        if (place := (each.latest.file, each.latest.line)) in loops
        if place not in stepping or each.learns or each.latest.aside
    ]
    for each in sorted(found, key=lambda each: not each.latest.loader)[:1]:
        done, length = each.latest.value, each.latest.length or 0
        if done <= length:
            rate = _rate_of_this_pass(each)
            return ValidationPass(length, done, round((length - done) / rate, 3) if rate else None)
    return None


def _iterator(level: StepLoop) -> Series | None:
    return next((each for each in level.counters if each.latest.kind == "iterator"), None)


def _passes_over_data(level: StepLoop, epoch: Epoch) -> bool:
    own = _iterator(level)
    return level.takes_batches or (own is not None and own.latest.length == epoch.steps)


def _by_epochs(run: Run, counter: LoopCounter, epoch: Epoch | None, steps: Steps) -> Run:
    begun = counter.skipped + counter.value
    planned = counter.length and counter.skipped + counter.length
    run = replace(run, epoch=begun, epochs=planned)
    if not (epoch and planned and begun <= planned):
        return run
    if epoch.seconds:
        left = (epoch.seconds_left or 0.0) + (planned - begun) * epoch.seconds
        run = replace(run, seconds_left=round(left, 3))
    if steps.accumulation and epoch.source == "read":
        each = math.ceil(epoch.steps / steps.accumulation)
        made = each if epoch.step is None else epoch.step // steps.accumulation
        run = replace(run, update=(begun - 1) * each + made, updates=planned * each)
    return run


def _by_one_loop(run: Run, loop: Series, steps: Steps, accumulates: bool) -> Run:
    """If each turn `accumulates` one update, their rate is known before two have passed."""
    at, count = loop.latest, loop.count()
    if not (at.length and count) or count.restarts:
        return run
    rate = steps.updates_per_second if accumulates else None
    if not rate and count.steps < _FEWEST_TURNS:
        return run
    rate = rate or over_whole_cycles(count).rate
    if math.isclose(rate, steps.updates_per_second or 0.0, rel_tol=_SAME_RATE):
        run = replace(run, update=at.skipped + at.value, updates=at.skipped + at.length)
    return _ending_sooner(run, at, rate)


def _ending_sooner(run: Run, counter: LoopCounter, rate: float | None) -> Run:
    """A run ends at whichever of its limits comes first."""
    if not (counter.length and rate):
        return run
    left = round(max(0, counter.length - counter.value) / rate, 3)
    return replace(run, seconds_left=min(left, run.seconds_left or math.inf))


def _rate_of_this_pass(series: Series) -> float | None:
    last, readings = len(series.times) - 1, series.readings

    def goes_on_from(index: int) -> bool:
        before, after = readings.get(index), readings[index + 1]
        return before is not None and before.data == after.data and 0 < before.value <= after.value

    first = min(takewhile(goes_on_from, range(last - 1, -1, -1)), default=last)
    turns = readings[last].value - readings[first].value
    seconds = series.times[last] - series.times[first]
    return turns / seconds if turns >= _FEWEST_TURNS and seconds >= _SHORTEST_SPAN else None
