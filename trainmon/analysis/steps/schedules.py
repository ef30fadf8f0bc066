"""When the job's pauses come, by its loops' intervals and its framework's settings."""

from collections.abc import Sequence
from typing import NamedTuple

from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.pace import Pace
from trainmon.schema.tick import Tick


class Schedule(NamedTuple):
    period_steps: int


def schedules_of(ticks: Sequence[Tick], trainer: TrainerTime, pace: Pace) -> list[Schedule]:
    return []
