"""When the job's pauses come, by its loops' intervals and its framework's settings."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.counters import Count
from trainmon.analysis.steps.pace import Pace
from trainmon.frameworks.catalogue import trainer_of
from trainmon.frameworks.dialect import Cadence, Pause
from trainmon.schema.pace import Run
from trainmon.schema.report import Kind
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.setup import Interval
from trainmon.schema.tick import Tick

_FEWEST_COUNTS = 3  # With fewer, a count's steps are not known to within a half.
_BY_SETTINGS: tuple[Pause, ...] = ("validation", "checkpoint")  # Their logging is no pause.
_NEARLY = 0.3  # Two counters are read at different moments, so their ratio is that rough.


class Schedule(NamedTuple):
    kind: Kind | None
    """None where the source does not show what it is for."""
    location: Frame | None
    period_steps: int
    steps_left: float
    """From the window's end."""
    interval: Interval | None = None

    def covers(self, kind: Kind, stack: Stack) -> bool:
        """Whether a pause of this kind, with this stack, is the one that it schedules."""
        return self.interval.guards(stack) if self.interval else kind == self.kind


def schedules_of(ticks: Sequence[Tick], trainer: TrainerTime, pace: Pace) -> list[Schedule]:
    if not (pace.count and pace.steps and pace.steps.per_second):
        return []
    readings: dict[tuple[Frame, object], list[Interval]] = {}
    for setup in (tick.setup for tick in ticks if tick.setup):
        for each in setup.intervals:
            known = readings.setdefault((each.at, each.does), [])
            known += [each] if each not in known[-1:] else []
    found = [s for each in readings.values() for s in _of_interval(each, pace, pace.count)]
    return [*found, *_of_the_framework(ticks, trainer, pace), *_restarts(ticks, pace)]


def _of_the_framework(
    ticks: Sequence[Tick], trainer: TrainerTime, pace: Pace
) -> Iterator[Schedule]:
    setup = next((tick.setup for tick in reversed(ticks) if tick.setup), None)
    if setup is None or (framework := trainer_of(trainer.shares)) is None:
        return
    dialect = framework.dialect(setup.options, trainer.shares, on_gpu=False)
    for pause in _BY_SETTINGS:
        if (cadence := dialect.cadence(pause)) and (timing := _by_cadence(cadence, pace)):
            yield Schedule(pause, setup.line_that_builds(cadence.call), *timing)


def _by_cadence(cadence: Cadence, pace: Pace) -> tuple[int, float] | None:
    """Its period and what is left of that, in steps."""
    run, epoch, every = pace.run or Run(), pace.epoch, cadence.every
    if cadence.unit == "updates":
        batches = (pace.steps and pace.steps.accumulation) or 1
        left = None if run.update is None else every - run.update % every
        return None if left is None else (every * batches, left * batches)
    if epoch is None or epoch.step is None:
        return None
    if cadence.unit == "batches of an epoch":
        return _within_epochs(every, every - epoch.step % every, epoch.step, epoch.steps)
    period = every * epoch.steps if cadence.unit == "epochs" else every
    done = ((run.epoch or 1) - 1) * epoch.steps + epoch.step
    return period, period - done % period


def _of_interval(readings: list[Interval], pace: Pace, count: Count) -> Iterator[Schedule]:
    latest = readings[-1]
    timing = None if latest.turns is None else _timing(readings, latest.turns, pace, count)
    if timing:
        kinds: Sequence[Kind | None] = latest.does or [None]
        yield from (Schedule(kind, latest.at, *timing, latest) for kind in kinds)


def _timing(
    readings: list[Interval], turns: int, pace: Pace, count: Count
) -> tuple[int, float] | None:
    """Its period and what is left of that, in steps."""
    latest, epoch = readings[-1], pace.epoch
    if latest.time is None or latest.time < count.course[0][0] - count.seconds:
        return None  # A callback's, whose frame has not been caught lately.
    each = _steps_a_count(readings, pace, count)
    since = count.steps_within(latest.time, math.inf)
    since += count.rate * max(0.0, count.course[0][0] - latest.time)
    if epoch and latest.in_outer_loop and each in (None, epoch.steps):
        # The epoch's own counter tells the rest of this turn, unless the turn has changed since.
        step = epoch.step or 0
        passed = math.ceil(max(0.0, since - step - 1) / epoch.steps) if epoch.step else 0
        epochs = (turns - passed) % latest.every
        return latest.every * epoch.steps, epochs * epoch.steps + epoch.steps - step
    if each is None:
        return None
    period = latest.every * each
    left = (turns + 1 / 2) * each - since
    if epoch and epoch.step is not None and each == 1 and _restarts_each_epoch(readings, pace):
        return _within_epochs(latest.every, left % period, epoch.step, epoch.steps)
    return period, left % period


def _steps_a_count(readings: list[Interval], pace: Pace, count: Count) -> int | None:
    """A counter may count batches, updates or epochs."""
    timed = [(e.time, e.count) for e in readings if e.time and e.count is not None]
    timed = [each for each in timed if each[0] >= count.course[0][0]]
    rises = [(a[0], b[0], b[1] - a[1]) for a, b in pairwise(timed) if b[1] >= a[1]]
    counted = sum(rise for _, _, rise in rises)
    if counted < _FEWEST_COUNTS:
        return None
    measured = sum(count.steps_within(since, until) for since, until, _ in rises) / counted
    usual = 1, pace.steps and pace.steps.accumulation, pace.epoch and pace.epoch.steps
    near = (each for each in usual if each and math.isclose(measured, each, rel_tol=_NEARLY))
    return next(near, round(measured) or None)


def _restarts_each_epoch(readings: list[Interval], pace: Pace) -> bool:
    counts = [each.count for each in readings if each.count is not None]
    is_later = pace.run is not None and (pace.run.epoch or 0) > 1
    is_small = pace.epoch is not None and max(counts) <= pace.epoch.steps + 1
    return counts != sorted(counts) or (is_later and is_small)


def _within_epochs(every: int, left: float, step: int, steps: int) -> tuple[int, float] | None:
    """For a test of a batch's index. None if that never gets as far."""
    first = round(step + left) % every or (every if every <= steps else 0)
    if not (hits := len(range(first, steps + 1, every))):
        return None
    return round(steps / hits), left if step + left <= steps else steps - step + first


def _restarts(ticks: Sequence[Tick], pace: Pace) -> list[Schedule]:
    """A loader that does not keep its workers starts them anew after each epoch."""
    loader, epoch = pace.loader, pace.epoch
    if not (loader and loader.num_workers and epoch) or loader.persistent_workers is not False:
        return []
    # One iterator may serve every epoch, so the workers must be no older than this one.
    births = [each.started for each in ticks[-1].workers]
    reading = next((tick.pipeline for tick in reversed(ticks) if tick.pipeline), None)
    if not births or (epoch.seconds and ticks[-1].time - max(births) > 2 * epoch.seconds):
        return []
    line = reading.loader_built_at if reading else None
    return [Schedule("worker_restart", line, epoch.steps, epoch.steps - (epoch.step or 0))]
