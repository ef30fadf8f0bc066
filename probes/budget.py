"""Keeps the samplers within a share of one core, whatever a sample costs on this job."""

import math
from typing import NamedTuple


class Stage(NamedTuple):
    until: float
    cores: float
    chunk_seconds: int
    polls_a_second: int


FIRST_LOOK = 12.0
STAGES = (Stage(4.0, 0.24, 1, 15), Stage(FIRST_LOOK, 0.12, 2, 12), Stage(math.inf, 0.05, 5, 6))
"""A quick first answer, then a cost that can stay on for a week."""

_START_COST = 0.02
"""CPU seconds that py-spy needs to find the interpreter, before its first sample."""
_SLOWEST, _FASTEST = 3, 100
_POLLING_PART = 0.14


def first_guess(threads: int) -> float:
    """CPU seconds a sample. py-spy reads the state of every thread, Python's or not."""
    return 0.0009 + 0.00002 * threads


def polling_rest(age: float, cost: float) -> float:
    """The time between readings of the loop counters, if each costs this much CPU time."""
    stage = _stage(age)
    return max(1 / stage.polls_a_second, cost / (_POLLING_PART * stage.cores))


class Allowance:
    """One sampler's part of the budget. `age` is the time since attaching."""

    def __init__(self, part: float, sample_cost: float) -> None:
        self.part = part
        self._sample_cost = sample_cost
        self._debt = 0.0

    def plan(self, age: float) -> tuple[int, int]:
        """The rate and the length of the next chunk."""
        stage = _stage(age)
        spendable = self.part * stage.cores * stage.chunk_seconds - _START_COST - self._debt
        rate = spendable / self._sample_cost / stage.chunk_seconds
        return max(_SLOWEST, min(_FASTEST, round(rate))), stage.chunk_seconds

    def settle(self, age: float, cpu_time: float, seconds: float, samples: int = 0) -> float:
        """Books a finished run, and returns the rest that pays for any excess."""
        if samples:
            measured = max(cpu_time - _START_COST, cpu_time / 4) / samples
            self._sample_cost = (self._sample_cost + 3 * measured) / 4
        stage = _stage(age)
        income = self.part * stage.cores
        self._debt = max(0.0, self._debt + cpu_time - income * seconds)
        # A small excess comes off the next chunk's rate, which leaves no gap in the samples.
        carried = min(self._debt, 0.2 * income * stage.chunk_seconds) if samples else 0.0
        rest, self._debt = (self._debt - carried) / income, carried
        return rest


def _stage(age: float) -> Stage:
    return next(stage for stage in STAGES if age < stage.until)
