"""The line that may explain growth in memory, because it keeps each step's graph."""

import math
from typing import NamedTuple

from trainmon.analysis.host.memory import Growth
from trainmon.analysis.host.summary import HostSummary
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.pace import Pace
from trainmon.schema.report import Location
from trainmon.schema.samples import Frame


class KeptGraph(NamedTuple):
    location: Location
    is_sum: bool
    seconds_kept: float
    """Until the job lets go of it. 0 if it does so at a time that is not known."""


def kept_graph(trainer: TrainerTime, pace: Pace, seconds: float) -> KeptGraph | None:
    """For growth that has gone on for so many seconds."""
    code, epoch = trainer.code, pace.epoch
    loops = (at for at in trainer.step_loops if at.loop.keeps)
    for at in sorted(loops, key=lambda each: (each.file, each.loop.line)):
        for keeping in at.loop.keeps:
            frame = Frame(at.file, keeping.line, at.function)
            is_within_a_step = (at.file, at.loop.line) in pace.turns
            if not code.is_own(frame) or is_within_a_step:
                continue
            if not keeping.emptied:
                return KeptGraph(code.location(frame), keeping.is_sum, math.inf)
            if _in_one_pass(pace, seconds):
                left = epoch.seconds_left if epoch else None
                return KeptGraph(code.location(frame), keeping.is_sum, left or 0.0)
    return None


def _in_one_pass(pace: Pace, seconds: float) -> bool:
    """What is emptied in each epoch explains no growth that outlasts one."""
    if pace.epoch and pace.epoch.seconds:
        return seconds <= pace.epoch.seconds
    return pace.count is not None and not pace.count.restarts


def is_the_trainers(growth: Growth, host: HostSummary) -> bool:
    """Whether the trainer itself has gained at least half of it."""
    trainer = host.ticks[-1].trainer
    if trainer is None:
        return False
    key, since = (trainer.pid, trainer.started), host.ticks[-1].time - growth.seconds
    levels = (*host.earlier_memory, *host.memory)
    sizes = [(e.time, e.private[key]) for e in levels if e.time >= since and key in e.private]
    if not sizes:
        return False
    (start, before), (end, after) = min(sizes), max(sizes)
    return after - before > growth.rate * (end - start) / 2
