"""How fast the job advances, on which loader, and how long an epoch takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median_low
from typing import Literal, NamedTuple

from msgspec.structs import replace

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.bursts import over_whole_cycles
from trainmon.analysis.steps.counters import Count, Series, could_end_at, series_of
from trainmon.analysis.steps.environments import environment_rate
from trainmon.analysis.steps.loops import StepLoop, step_loops_of
from trainmon.analysis.steps.run import run_of, validation_of
from trainmon.analysis.steps.shared_loop import Pass, training_only
from trainmon.analysis.steps.sources import Counted, counted_steps, cycles_of, queue_count
from trainmon.analysis.steps.updates import (
    MORE_THAN_AN_ACCUMULATION,
    Updates,
    accumulating_loop,
    accumulation_by_loop,
    accumulation_of,
    checked,
    declared_accumulation,
    updates_of,
)
from trainmon.schema.pace import Epoch, Loader, Run, Steps, ValidationPass
from trainmon.schema.report import Phase
from trainmon.schema.tick import Tick
from trainmon.units import rounded

_STALE = 3.0  # Seconds. Counters are read at least once in each.
_IN_A_STEP: tuple[Phase, ...] = (*patterns.MODEL_PHASES, "sync", "transfer", "communication")
_SHORTEST_STEP = 0.0005  # Seconds. No model is called and differentiated in less.
_SURELY_SEEN = 6  # Samples expected in the model. All of them miss it once in 400 times.
_FEWEST_FOR_TURNS = 5  # Readings, for a median.
_BREAKS_OFF = 10  # Chance does not put the readings so far short of a loop's length.
_OUTRUNS = 1.5  # Half-way between one update a turn and two.
_BETWEEN_READINGS = 0.2  # Seconds, while counters are read closely.


class Preparation(NamedTuple):
    """A loop that takes no steps, such as one that tokenises or skips batches."""

    file: str
    line: int
    done: int
    length: int | None
    rate: float
    skips: bool
    """It is the training loop, but runs no model."""


@dataclass(frozen=True)
class Pace:
    steps: Steps | None = None
    seen: float = 0.0
    """At least this many steps passed in the window."""
    has_stepped: bool = False
    loader: Loader | None = None
    epoch: Epoch | None = None
    still_since: float | None = None
    """From this time to the window's end, no counter of the step loops moved."""
    turns: dict[tuple[str, int], float] = field(default_factory=dict)
    """For loops inside a step, by file and line: about how many turns one pass makes."""
    count: Count | None = None
    preparing: Preparation | None = None
    run: Run | None = None
    validation: ValidationPass | None = None


def pace_of(
    ticks: Sequence[Tick],
    trainer: TrainerTime,
    seconds: float,
    other_framework: bool = False,
    passes: Sequence[Pass] = (),
) -> Pace:
    """If the model is of an `other_framework`, a step is a turn of the loop over a loader."""
    cycles, series = cycles_of(trainer), training_only(series_of(ticks), passes)
    levels = step_loops_of(trainer, series, other_framework)
    updates, validation = updates_of(series), validation_of(series, trainer)
    is_fed = other_framework and any(level.trains for level in levels)
    if not (is_fed or _takes_steps(levels, trainer, updates)):
        still_since = _still_since(_counters_of(levels), ticks[-1].time)
        preparing = _preparation(series, trainer)
        return Pace(preparing=preparing, still_since=still_since, validation=validation)
    loader = epoch = steps = run = None
    counted = counted_steps(levels, series, trainer, cycles)
    if counted and updates and (level := levels[counted.level]).takes_batches:
        sure = checked(counted.count, level, updates, trainer)
        counted = Counted(sure, counted.level, counted.loader)
    count = counted.count if counted else queue_count(ticks, trainer, cycles)
    acting = environment_rate(series)
    clocks = _counters_of(levels) + [each for each in series if each.latest.kind == "environment"]
    if updates and _counts_the_steps(updates, count, counted, levels, trainer, acting):
        batches = declared_accumulation(series) or accumulating_loop(levels)
        count = over_whole_cycles(updates.count).times(batches or 1)
        steps, counted = Steps(round(count.rate, 3), "optimizer", accumulation=batches), None
        clocks.append(updates.series)
    elif counted:
        rate = counted.count.rate
        loader, epoch = _loader_of(levels, counted), _epoch_of(levels, counted)
        samples = round(rate * loader.batch_size, 2) if loader and loader.batch_size else None
        batches = _accumulation(series, levels[counted.level], counted, updates, epoch)
        steps = Steps(round(rate, 3), "counter", samples, accumulation=batches)
        clocks += filter(None, [counted.loader])
    elif count:
        steps = Steps(round(count.rate, 3), "queue")
    elif cycles.per_second:
        steps = Steps(round(cycles.per_second, 3), "cycles")
    if steps:
        steps = replace(steps, environment_steps_per_second=rounded(acting))
        steps = replace(steps, updates_per_second=_update_rate(steps, updates))
        outer = levels[: counted.level + 1] if counted else levels
        run = run_of(outer, series, steps, epoch, updates, trainer)
    updated = bool(updates and updates.count.steps)
    return Pace(
        steps=steps,
        seen=max(cycles.seen, steps.per_second * seconds if steps else 0.0),
        has_stepped=trainer.share(*patterns.MODEL_PHASES) > 0 or _has_counted(levels) or updated,
        loader=loader,
        epoch=epoch,
        still_since=_still_since(clocks, ticks[-1].time),
        turns=_turns(series, levels),
        count=count,
        run=run,
        validation=validation,
    )


def _counts_the_steps(
    updates: Updates,
    count: Count | None,
    counted: Counted | None,
    levels: list[StepLoop],
    trainer: TrainerTime,
    acting: float | None,
) -> bool:
    """Whether the optimizer does, where no loop turns once a batch."""
    if updates.is_scheduler:
        return False
    if count is None:
        # Only an exact count that stands still shows that no step passes.
        return bool(updates.count.steps or (updates.is_exact and updates.series.latest.value))
    if counted is None or counted.loader or levels[counted.level].takes_batches:
        return False
    # In reinforcement learning, the loop around backward may be the one over time.
    if acting or trainer.share("rollout"):
        return True
    return updates.is_exact and updates.count.steps > _OUTRUNS * (count.steps + 1)


def _accumulation(
    series: Sequence[Series],
    level: StepLoop,
    counted: Counted,
    updates: Updates | None,
    epoch: Epoch | None,
) -> int | None:
    if (declared := declared_accumulation(series)) or updates is None:
        return declared
    timed = accumulation_of(counted.count, updates, epoch.steps if epoch else None)
    if timed or level.takes_batches or not level.counters:
        return timed
    return accumulation_by_loop(level.counters[0], counted.count, updates)


def _update_rate(steps: Steps, updates: Updates | None) -> float | None:
    if steps.source == "optimizer" or steps.accumulation:
        return round(steps.per_second / (steps.accumulation or 1), 3)
    sure = updates and updates.is_exact and updates.count.steps >= 2
    return round(updates.count.rate, 3) if updates and sure else None


def _takes_steps(levels: list[StepLoop], trainer: TrainerTime, updates: Updates | None) -> bool:
    """A step ends in a backward pass or an update, which on a GPU may be too brief to sample."""
    learns = any(each.learns for level in levels for each in level.counters)
    if learns or trainer.share(*patterns.MODEL_PHASES) or (updates and updates.count.steps):
        return True
    counts = (each.count() for each in levels[-1].counters) if levels else ()
    count = next(filter(None, counts), None)
    if updates and count and count.steps > MORE_THAN_AN_ACCUMULATION:
        return False
    if trainer.share(*_IN_A_STEP):
        return True
    if not levels or not any(at.loop.trains for at in trainer.step_loops):
        return False
    return count is None or count.rate * _SHORTEST_STEP * trainer.reads < _SURELY_SEEN


def _preparation(series: Sequence[Series], trainer: TrainerTime) -> Preparation | None:
    """The outermost loop that advances."""
    training = {(at.file, at.loop.line) for at in trainer.step_loops if at.loop.trains}
    for each in series:
        at, count = each.latest, each.count()
        if count and count.steps and not count.restarts and each.now is not None and at.line:
            skips = (at.file, at.line) in training
            return Preparation(at.file, at.line, each.now, at.length, count.rate, skips)
    return None


def _has_counted(levels: list[StepLoop]) -> bool:
    """Whether a counter shows that the job stepped at some time, perhaps before we came."""
    for level in levels:
        if level.is_own or level is levels[-1]:
            for each in (series.latest for series in (*level.counters, *level.loaders)):
                # Without a length, a range's start is unknown. A loader may be one batch ahead.
                first = 2 if each.kind == "loader" else 1
                unsure = each.kind == "iterator" and level is not levels[-1] and not each.length
                if each.ended_at or (each.value > first and not unsure):
                    return True
    return False


def _counters_of(levels: list[StepLoop]) -> list[Series]:
    return [each for level in levels for each in (*level.counters, *level.loaders)]


def _still_since(clocks: list[Series], end: float) -> float | None:
    is_fresh = clocks and clocks[0].times[-1] >= end - _STALE
    return max(each.still_since() for each in clocks) if is_fresh else None


def _turns(series: Sequence[Series], levels: list[StepLoop]) -> dict[tuple[str, int], float]:
    driving = {(s.latest.file, s.latest.line) for level in levels for s in level.counters}
    found: dict[tuple[str, int], float] = {}
    for each in sorted(series, key=lambda each: each.latest.kind != "iterator"):
        place = each.latest.file, each.latest.line
        if place[1] and place not in driving and (turns := _turns_of(each)):
            found.setdefault(place, turns)
    return found


def _turns_of(series: Series) -> float | None:
    """Medians, so that a misread number changes nothing."""
    readings = list(series.readings.values())
    if series.latest.loader:
        return None
    lengths = [each.length for each in readings if each.length]
    length = median_low(lengths) if lengths else None
    # A counter that never restarts tells nothing of one pass.
    if len(readings) < _FEWEST_FOR_TURNS or not series.latest.ended_at:
        return length
    # Readings far short of the length show that it breaks off. On a busy core they may also
    # bunch at its start, where the job first lets us run. So one far into it outweighs them.
    values = [each.value for each in readings]
    seen = 2 * median_low(values)
    if length and (_BREAKS_OFF * seen >= length or any(length / 4 <= v <= length for v in values)):
        return length
    return min(seen, max(values))


def _loader_of(levels: list[StepLoop], counted: Counted) -> Loader | None:
    if counted.loader is None or not levels[counted.level].trains:
        return None
    return next(filter(None, (r.loader for r in reversed(counted.loader.readings.values()))), None)


def _epoch_of(levels: list[StepLoop], counted: Counted) -> Epoch | None:
    series = _pass_over_data(levels, counted)
    if series is None:
        return None
    rate, length = counted.count.rate, series.latest.length
    ended_at = series.latest.ended_at
    source: Literal["read", "seen"] = "read"
    if ended_at and not (length and could_end_at(length, ended_at, rate * _BETWEEN_READINGS)):
        length, source = ended_at, "seen"
    step = series.now
    if not length or (step is not None and not could_end_at(step, length, 0.0)):
        return None  # This pass has outrun the last.
    step = None if step is None else min(step, length)
    return Epoch(
        steps=length,
        step=step,
        seconds=round(length / rate, 3) if rate else None,
        seconds_left=round((length - step) / rate, 3) if rate and step is not None else None,
        source=source,
    )


def _pass_over_data(levels: list[StepLoop], counted: Counted) -> Series | None:
    level = levels[counted.level]
    if not level.trains or level.is_epochs:
        return None
    if counted.loader:
        return counted.loader
    if level.loaders:
        return None  # Its data comes from a loader that we could not match to it.
    own = next((each for each in level.counters if each.latest.kind != "variable"), None)
    # Alone, a loop's length is that of the whole run. Without the optimizer, of an accumulation.
    if own and own.latest.kind == "iterator" and not counted.level:
        return None
    repeated = any(outer.is_own for outer in levels[: counted.level])
    return own if level.takes_batches or (repeated and level.updates) else None
