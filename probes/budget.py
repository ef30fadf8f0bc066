"""Keeps the sampling within a share of one core, whatever a sample costs on this job."""

import math
from collections.abc import Callable
from typing import NamedTuple

from trainmon.probes.clock import now

DEFAULT = 0.02
"""In cores, as a mean over a long watch."""
LONGEST_DENSE = 120.0
"""Seconds. That is as long as someone will wait at a prompt for one report."""


class Stage(NamedTuple):
    factor: float
    """Times the budget."""
    chunk_seconds: int
    polls_a_second: float
    tick_seconds: float


GLANCE, ALERT, CALM = Stage(6, 1, 15, 0.5), Stage(4, 2, 12, 1.0), Stage(0.7, 8, 4, 2.0)
"""A quick first answer, a closer look, and a cost that can stay on for a week."""
_GLANCE_ENDS, _FIRST_LOOK_ENDS = 3.0, 12.0
_ALERT_SECONDS, _MOST_ALERTS_SAVED = 6.0, 3
_SAVED_A_SECOND = (1 - CALM.factor) / ((ALERT.factor - CALM.factor) * _ALERT_SECONDS)
"""What calm leaves of the budget pays for the alerts."""
_NEW_JOB_AFTER = 60.0
_LEAST_FOR_SAMPLES, _FOR_TICKS, _LONGEST_TICK = 0.65, 0.4, 3.0
_LEAST_ON_A_SCREEN = 1.1
_UNWATCHED_CHUNK = 18
_UNWATCHED_CLOSE_CHUNK = 4
"""A start of py-spy costs as much as 20 samples and leaves a gap. Longer runs would save little."""
_STEADY_POLLS_A_SECOND = 1.0
_POLLING_PART, _CALM_POLLING_PART, _SAMPLERS_PART = 0.14, 0.15, 0.83
_REMEMBERED = 20.0

_USUAL_START_COST = 0.025
"""CPU seconds that py-spy needs to find the interpreter, before its first sample."""
_MOST_FOR_STARTING, _LONGEST_AT_FIRST, _LONGEST_CHUNK = 0.5, 10, 30
_SLOWEST, _FASTEST = 2, 100
_MOST_REPAID = 0.4
"""Of a run's income. The rest keeps its rate above half of the usual one."""
_MOST_OWED = 8.0
"""Seconds of income, so that a first run at several times the guessed cost causes no rest."""


def first_guess(threads: int) -> float:
    """CPU seconds a sample. py-spy reads the state of every thread, Python's or not."""
    return 0.0009 + 0.00002 * threads


class Budget:
    """Of one job on this host. A screen's cost comes on top.

    A `dense` watch, as that of a snapshot, is one closer look for up to `LONGEST_DENSE`.
    """

    def __init__(
        self,
        cores: float | None = None,
        screen: bool = False,
        clock: Callable[[], float] = now,
        remote: bool = False,
        dense: bool = False,
    ) -> None:
        self.dense = dense
        self._awaited = screen or remote  # The other host may show a screen.
        self.ranks, cores = 1, cores or DEFAULT
        self._cores, self._screen, self._clock = cores, screen, clock
        self._began = self._saved_at = clock()
        self._alert_until, self._alerts = -math.inf, _MOST_ALERTS_SAVED - 1.0
        self._overhead, self._tick_cost = cores / 2, 0.0
        self._sampling = 0.0
        self._booked: tuple[float, float] | None = None

    @property
    def at_first(self) -> bool:
        return self._clock() - self._began < _FIRST_LOOK_ENDS

    @property
    def stage(self) -> Stage:
        if self._clock() - self._began < _GLANCE_ENDS:
            return GLANCE
        return ALERT if self._clock() < self._calm_since else CALM

    @property
    def total(self) -> float:
        """Eight ranks together cost twice as much as one, and a little more for a closer look."""
        stage = self.stage
        return float(stage.factor * self._cores * self.ranks ** (1 / 3 if stage is CALM else 1 / 2))

    @property
    def calm_total(self) -> float:
        return float(self._cores * self.ranks ** (1 / 3))

    @property
    def for_samples(self) -> float:
        """Of each rank. In calm, that is what trainmon's own process leaves."""
        if self.stage is not CALM:
            return _SAMPLERS_PART * self.total / self.ranks
        least = _LEAST_ON_A_SCREEN if self._screen else _LEAST_FOR_SAMPLES
        return max(least * self.total, self.total - self._overhead) / self.ranks

    @property
    def shortest_chunk(self) -> int:
        """Longer ones save starts of py-spy. But what a closer look was for may still unfold."""
        if self._awaited:
            return self.stage.chunk_seconds
        if self._clock() < self._first_look_ends:
            # An early first answer, and then few starts.
            growing = 1 + round(self._clock() - self._began)
            return min(growing, _UNWATCHED_CLOSE_CHUNK, self.longest_chunk)
        settled = self._clock() - self._calm_since >= CALM.chunk_seconds - 1
        return _UNWATCHED_CHUNK if settled else self.stage.chunk_seconds

    @property
    def _first_look_ends(self) -> float:
        return self._began + (LONGEST_DENSE if self.dense else _FIRST_LOOK_ENDS)

    @property
    def _calm_since(self) -> float:
        return max(self._first_look_ends, self._alert_until)

    @property
    def longest_chunk(self) -> int:
        """One that began in a closer look must not go on spending at that rate."""
        if self.stage is CALM:
            return _LONGEST_CHUNK
        return min(_LONGEST_AT_FIRST, math.ceil(self._calm_since - self._clock()))

    @property
    def tick_seconds(self) -> float:
        if (stage := self.stage) is not CALM:
            return stage.tick_seconds
        if not self._screen:
            return _LONGEST_TICK
        affordable = self._tick_cost / (_FOR_TICKS * self.total)
        return min(_LONGEST_TICK, max(stage.tick_seconds, affordable))

    def polling_rest(self, cost: float, steady: bool = False) -> float:
        """The time between readings of the loop counters, if each costs this much CPU time.

        `steady` counters only rise, so nothing is missed between two readings.
        """
        calm = self.stage is CALM
        part = _CALM_POLLING_PART if calm else _POLLING_PART
        rate = _STEADY_POLLS_A_SECOND if calm and steady else self.stage.polls_a_second
        return max(1 / rate, cost * self.ranks / (part * self.total))

    def book_sampling(self, cpu_time: float) -> None:
        """What a sampler has used within our own process is no overhead."""
        self._sampling += cpu_time

    def book(self, process_time: float, tick_cost: float) -> None:
        """After each tick, with the CPU time of our own process so far."""
        process_time -= self._sampling
        before, self._booked = self._booked, (self._clock(), process_time)
        self._tick_cost += (tick_cost - self._tick_cost) / 4
        if before and self.stage is CALM and (seconds := self._booked[0] - before[0]) > 0:
            weight = min(1.0, seconds / _REMEMBERED)
            self._overhead += weight * ((process_time - before[1]) / seconds - self._overhead)

    def begin_anew(self, is_the_first: bool) -> None:
        """For new ranks. A job that restarts all the time does not get a first look each time."""
        if is_the_first or self._clock() - self._began >= _NEW_JOB_AFTER:
            self._began = self._clock()

    def alert(self) -> bool:
        """Something has changed. True if a closer look can be afforded."""
        saved = (self._clock() - self._saved_at) * _SAVED_A_SECOND
        self._alerts, self._saved_at = min(_MOST_ALERTS_SAVED, self._alerts + saved), self._clock()
        if affordable := self.stage is CALM and self._alerts >= 1:
            self._alerts, self._alert_until = self._alerts - 1, self._clock() + _ALERT_SECONDS
        return affordable


class Allowance:
    """One sampler's part of a rank's budget."""

    def __init__(self, part: float, sample_cost: float, budget: Budget) -> None:
        self.part, self._budget = part, budget
        self._sample_cost = sample_cost
        self._start_cost: float | None = None
        self._debt = self._income = 0.0

    def plan(self) -> tuple[int, int]:
        """The rate and the length of the next chunk."""
        income, seconds = self.part * self._budget.for_samples, self._budget.shortest_chunk
        self._income = income
        if self._start_cost is None:  # The first verdict waits for this chunk.
            spendable = max(income * seconds - _USUAL_START_COST, income * seconds / 2)
        else:
            # A small lane would otherwise spend all that it has on starting py-spy.
            worth_a_start = math.ceil(self._start_cost / (_MOST_FOR_STARTING * income))
            seconds = max(seconds, min(worth_a_start, self._budget.longest_chunk))
            repaid = min(self._debt, _MOST_REPAID * income * seconds)
            spendable = income * seconds - self._start_cost - repaid
        return max(_SLOWEST, min(_FASTEST, round(spendable / self._sample_cost / seconds))), seconds

    def settle(
        self, cpu_time: float, seconds: float, samples: int = 0, start_cost: float | None = None
    ) -> float:
        """Books a finished run, and returns the rest that pays for any excess."""
        if samples:
            self._start_cost = start_cost or min(_USUAL_START_COST, 0.75 * cpu_time)
            measured = max(0.0, cpu_time - self._start_cost) / samples
            self._sample_cost = (self._sample_cost + 3 * measured) / 4
        # A run that spans a change of stage is no reason to rest.
        income = max(self._income, self.part * self._budget.for_samples)
        self._debt = max(0.0, self._debt + cpu_time - income * seconds)
        # A pause could hide in a gap, so the next chunks' rates pay for as much as they can.
        carried = min(self._debt, _MOST_OWED * income) if samples else 0.0
        rest, self._debt = (self._debt - carried) / income, carried
        return rest
