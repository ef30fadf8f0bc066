"""Keeps the samplers within a share of one core, whatever a sample costs on this job."""

import math
from dataclasses import dataclass
from typing import NamedTuple


class Stage(NamedTuple):
    until: float
    cores: float
    chunk_seconds: int
    polls_a_second: int


FIRST_LOOK = 12.0
STAGES = (Stage(4.0, 0.24, 1, 15), Stage(FIRST_LOOK, 0.12, 2, 12), Stage(math.inf, 0.05, 5, 6))
"""A quick first answer, then a cost that can stay on for a week."""

_USUAL_START_COST = 0.025
"""CPU seconds that py-spy needs to find the interpreter, before its first sample."""
_MOST_FOR_STARTING, _LONGEST_CHUNK = 0.5, 10
_SLOWEST, _FASTEST = 3, 100
_POLLING_PART = 0.14


def first_guess(threads: int) -> float:
    """CPU seconds a sample. py-spy reads the state of every thread, Python's or not."""
    return 0.0009 + 0.00002 * threads


@dataclass
class Share:
    """The part of one job's budget that each of its ranks on this host gets."""

    ranks: int = 1

    def at(self, age: float) -> float:
        """Eight ranks together cost twice as much as one, and a little more at first."""
        return float(self.ranks ** (-1 / 2 if age < FIRST_LOOK else -2 / 3))


def polling_rest(age: float, cost: float, share: Share) -> float:
    """The time between readings of the loop counters, if each costs this much CPU time."""
    stage = _stage(age)
    return max(1 / stage.polls_a_second, cost / (_POLLING_PART * stage.cores * share.at(age)))


class Allowance:
    """One sampler's part of the budget. `age` is the time since attaching."""

    def __init__(self, part: float, sample_cost: float, share: Share | None = None) -> None:
        self.part, self._share = part, share or Share()
        self._sample_cost = sample_cost
        self._start_cost: float | None = None
        self._debt = 0.0

    def plan(self, age: float) -> tuple[int, int]:
        """The rate and the length of the next chunk."""
        stage = _stage(age)
        income, seconds = self._income(age), stage.chunk_seconds
        if self._start_cost is None:  # The first verdict waits for this chunk.
            spendable = max(income * seconds - _USUAL_START_COST, income * seconds / 2)
        else:
            # A small lane would otherwise spend all that it has on starting py-spy.
            worth_a_start = math.ceil(self._start_cost / (_MOST_FOR_STARTING * income))
            seconds = min(_LONGEST_CHUNK, max(seconds, worth_a_start))
            spendable = income * seconds - self._start_cost - self._debt
        return max(_SLOWEST, min(_FASTEST, round(spendable / self._sample_cost / seconds))), seconds

    def settle(
        self,
        age: float,
        cpu_time: float,
        seconds: float,
        samples: int = 0,
        start_cost: float | None = None,
    ) -> float:
        """Books a finished run, and returns the rest that pays for any excess."""
        if samples:
            self._start_cost = start_cost or min(_USUAL_START_COST, 0.75 * cpu_time)
            measured = max(0.0, cpu_time - self._start_cost) / samples
            self._sample_cost = (self._sample_cost + 3 * measured) / 4
        stage, income = _stage(age), self._income(age)
        self._debt = max(0.0, self._debt + cpu_time - income * seconds)
        # A small excess comes off the next chunk's rate, which leaves no gap in the samples.
        carried = min(self._debt, 0.2 * income * stage.chunk_seconds) if samples else 0.0
        rest, self._debt = (self._debt - carried) / income, carried
        return rest

    def _income(self, age: float) -> float:
        return self.part * self._share.at(age) * _stage(age).cores


def _stage(age: float) -> Stage:
    return next(stage for stage in STAGES if age < stage.until)
