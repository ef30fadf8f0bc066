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


def between_pauses(
    steps: list[float], turns: list[tuple[float, float]], cycle: int, period: int
) -> Cycles | None:
    """The whole cycles that hold no pause, where one comes every `period` steps."""
    # Programs pause before or after the first step of a period, so that step is left out.
    stretches = (steps[first + 1 : first + period] for first in range(0, len(steps), period))
    found = list(filter(None, (whole_cycles(each, turns, cycle) for each in stretches)))
    if not found:
        return None
    return Cycles(sum(each.steps for each in found), sum(each.seconds for each in found))


@dataclass
class _Side:
    """A job that is stopped, but for its turns."""

    job: Job
    cycle: int
    turn_seconds: float
    left_out_every: int | None = None
    turns: list[tuple[float, float]] = field(default_factory=list)

    def take_turn(self) -> None:
        self.job.send(signal.SIGCONT)
        start = now()
        time.sleep(self.turn_seconds)
        self.job.send(signal.SIGSTOP)
        if self.job.card:
            # What the card still has to do is part of this turn.
            time.sleep(self.job.card.queued_seconds())
        self.turns.append((start, now()))
        if self.job.has_ended():
            raise self.job.failure("go on stepping")

    def result(self) -> Cycles | None:
        """None until it has run enough."""
        steps = self.job.timeline.steps()
        if self.left_out_every:
            cycles = between_pauses(steps, self.turns, self.cycle, self.left_out_every)
        else:
            cycles = whole_cycles(steps, self.turns, self.cycle)
        if cycles is None and len(self.turns) >= _MOST_TURNS:
            raise self.job.failure(f"finish a cycle of {self.cycle} steps")
        spans_enough = cycles and cycles.seconds >= _ENOUGH_TURNS * self.turn_seconds
        return cycles if spans_enough or len(self.turns) >= _USUAL_TURNS else None


def measure(run: Run, programs: Programs) -> Measurement:
    with (
        programs.started(run, steps_only=True) as job,
        programs.started(run, fixed=True, steps_only=True) as twin,
    ):
        return compare(job, run.cycle, twin, run.fixed_cycle)


def compare(
    job: Job, cycle: int, twin: Job, twin_cycle: int, left_out_every: int | None = None
) -> Measurement:
    """With `left_out_every`, the twin's rate is that between its pauses, so many steps apart."""
    job.wait_for_training()
    twin.wait_for_training()
    time.sleep(WARM_SECONDS)
    job.send(signal.SIGSTOP)
    twin.send(signal.SIGSTOP)
    twin_turn = _STEADY_TWIN_TURN_SECONDS if twin_cycle == 1 else _TURN_SECONDS
    sides = _Side(job, cycle, _TURN_SECONDS), _Side(twin, twin_cycle, twin_turn, left_out_every)
    load = OutsideLoad(job.process.pid, twin.process.pid)
    as_is = changed = None
    while not (as_is and changed):
        for side in sides:
            side.take_turn()
        as_is, changed = (side.result() for side in sides)
    gain, cycle_seconds = changed.rate / as_is.rate, cycle / as_is.rate
    return Measurement(round(gain, 3), round(cycle_seconds, 3), load.cores())
