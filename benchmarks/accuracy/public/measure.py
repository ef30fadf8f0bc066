"""Measures what a run's fix gains. The job and its twin take turns, so that noise hits both."""

import signal
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.accuracy.outside_load import OutsideLoad
from benchmarks.accuracy.public.programs import Programs
from benchmarks.accuracy.public.run import Run
from benchmarks.accuracy.public.storage import Measurement
from benchmarks.accuracy.running import WARM_SECONDS, Job
from trainmon.probes.clock import now

_TURN_SECONDS = 1.0
"""Shorter than the swings of a shared machine's speed, and long beside refilling the caches."""
_STEADY_TWIN_TURN_SECONDS = 0.5
"""A twin without a pause shows its rate sooner."""
_ENOUGH_TURNS = 9
"""Whole cycles that span this many turns are enough."""
_USUAL_TURNS = 14
"""After this many, one whole cycle is enough."""
_MOST_TURNS = 45
"""A cycle that takes longer than this could never be watched whole."""


class Cycles(NamedTuple):
    steps: int
    seconds: float

    @property
    def rate(self) -> float:
        return self.steps / self.seconds


def whole_cycles(steps: list[float], turns: list[tuple[float, float]], cycle: int) -> Cycles | None:
    """The most that fit between the first step of the turns and the last, in running time."""
    timed = [moment for moment in steps if moment >= turns[0][0]]
    count = (len(timed) - 1) // cycle * cycle
    if count <= 0:
        return None
    first, last = timed[0], timed[count]
    return Cycles(count, sum(max(0.0, min(end, last) - max(start, first)) for start, end in turns))


@dataclass
class _Side:
    """A job that is stopped, but for its turns."""

    job: Job
    cycle: int
    turn_seconds: float
    turns: list[tuple[float, float]] = field(default_factory=list)

    def take_turn(self) -> None:
        self.job.send(signal.SIGCONT)
        start = now()
        time.sleep(self.turn_seconds)
        self.job.send(signal.SIGSTOP)
        self.turns.append((start, now()))
        if self.job.has_ended():
            raise self.job.failure("go on stepping")

    def result(self) -> Cycles | None:
        """None until it has run enough."""
        cycles = whole_cycles(self.job.timeline.steps(), self.turns, self.cycle)
        if cycles is None and len(self.turns) >= _MOST_TURNS:
            raise self.job.failure(f"finish a cycle of {self.cycle} steps")
        spans_enough = cycles and cycles.seconds >= _ENOUGH_TURNS * self.turn_seconds
        return cycles if spans_enough or len(self.turns) >= _USUAL_TURNS else None


def measure(run: Run, programs: Programs) -> Measurement:
    with (
        programs.started(run, steps_only=True) as job,
        programs.started(run, fixed=True, steps_only=True) as twin,
    ):
        job.wait_for_training()
        twin.wait_for_training()
        time.sleep(WARM_SECONDS)
        job.send(signal.SIGSTOP)
        twin.send(signal.SIGSTOP)
        twin_turn = _STEADY_TWIN_TURN_SECONDS if run.fixed_cycle == 1 else _TURN_SECONDS
        sides = _Side(job, run.cycle, _TURN_SECONDS), _Side(twin, run.fixed_cycle, twin_turn)
        load = OutsideLoad(job.process.pid, twin.process.pid)
        as_is = fixed = None
        while not (as_is and fixed):
            for side in sides:
                side.take_turn()
            as_is, fixed = (side.result() for side in sides)
        gain, cycle_seconds = fixed.rate / as_is.rate, run.cycle / as_is.rate
        return Measurement(round(gain, 3), round(cycle_seconds, 3), load.cores())
