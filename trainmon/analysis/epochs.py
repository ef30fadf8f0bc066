"""The training loader's arguments, and how long an epoch takes."""

from typing import Literal

from trainmon.analysis.counting import could_end_at
from trainmon.analysis.series import Series
from trainmon.analysis.step_loop import Level
from trainmon.analysis.steps import Counted
from trainmon.records.pace import Epoch, Loader

_BETWEEN_READINGS = 0.2


def loader_of(levels: list[Level], counted: Counted) -> Loader | None:
    if counted.loader is None or not levels[counted.level].trains:
        return None
    return next(filter(None, (r.loader for r in reversed(counted.loader.readings.values()))), None)


def epoch_of(levels: list[Level], counted: Counted) -> Epoch | None:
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


def _pass_over_data(levels: list[Level], counted: Counted) -> Series | None:
    level = levels[counted.level]
    if not level.trains or level.is_epochs:
        return None
    if counted.loader:
        return counted.loader
    if level.loaders:
        return None  # Its data comes from a loader that we could not match to it.
    own = next((each for each in level.counters if each.latest.kind != "variable"), None)
    # Alone, a loop's length is that of the whole run. Without the optimizer, of an accumulation.
    repeated = any(outer.is_own for outer in levels[: counted.level])
    return own if level.takes_batches or (repeated and level.updates) else None
