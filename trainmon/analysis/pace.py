"""How fast the job advances, and whether it does."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainmon.analysis import patterns
from trainmon.analysis.cycles import cycles_of
from trainmon.analysis.steps import has_counted, steps_of
from trainmon.analysis.trainer import TrainerTime
from trainmon.records.pace import Epoch, Loader, Steps
from trainmon.records.tick import Tick


@dataclass(frozen=True)
class Pace:
    steps: Steps | None = None
    seen: float = 0.0
    """At least this many steps passed in the window."""
    has_stepped: bool = False
    loader: Loader | None = None
    epoch: Epoch | None = None


def pace_of(ticks: Sequence[Tick], trainer: TrainerTime, seconds: float) -> Pace:
    cycles = cycles_of(trainer)
    steps = steps_of(ticks, trainer, cycles)
    return Pace(
        steps=steps,
        seen=max(cycles.seen, steps.per_second * seconds if steps else 0.0),
        has_stepped=trainer.share(*patterns.MODEL_PHASES) > 0 or has_counted(ticks, trainer),
    )
