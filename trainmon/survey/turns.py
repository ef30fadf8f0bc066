"""Decides which job is looked at next, and when the budget allows it.

A look costs about as much whatever the budget is, so the budget sets the rest between two.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

_FIRST_LOOKS_AT_ONCE = 2  # So 16 jobs have a verdict in 3 min, even if each takes its longest.
_A_LOOK = 2.0  # CPU seconds, as measured on a job with one worker.
_CREDIT_FOR_A_CHANGE, _CREDIT_FOR_A_NEW_JOB = _A_LOOK, 4 * _A_LOOK
_OWED_FOR_THE_FIRST_ROUND = 2 * _A_LOOK  # At most. Its whole cost would take half an hour to repay.
_LEAST_FOR_LOOKS = 0.5  # Of the budget, however much the screen or the listing needs.
_SHORTEST_REST = 30.0  # Seconds. Before that, the same verdict would only be found again.
_URGENT = 4  # Times as fast does the turn of an urgent job come.
_HEAD_START = 600.0  # Seconds, for a new job. It is finite, or a sweep would starve all others.


@dataclass(kw_only=True, eq=False)
class Turn:
    """A job's place in the queue."""

    since: float
    """The end of its last look or, before the first, when it appeared."""
    is_of_the_first_round: bool = False
    """It was there at the start, and has no verdict yet."""
    is_new: bool = True
    has_changed: bool = False
    """Its verdict is likely to be out of date."""
    rest: float = _SHORTEST_REST

    @property
    def is_urgent(self) -> bool:
        return self.is_new or self.has_changed

    def claim(self, time: float) -> tuple[bool, float]:
        waited = time - self.since + _HEAD_START * self.is_new
        return self.is_of_the_first_round, waited * (_URGENT if self.is_urgent else 1)

    def end_look(self, time: float, left_a_read: bool = False) -> None:
        """Each read that hangs keeps a thread, so a job with those gets ever rarer looks."""
        self.since, self.is_new, self.is_of_the_first_round = time, False, False
        self.rest = 2 * self.rest if left_a_read else _SHORTEST_REST


T = TypeVar("T", bound=Turn)


class Turns:
    """Times and CPU times are given, in seconds. An urgent look may begin on credit."""

    def __init__(self, cores: float, time: float, cpu_time: float) -> None:
        self._cores, self._time, self._cpu_time = cores, time, cpu_time
        self._owed = 0.0

    def book(self, time: float, cpu_time: float, looking: Sequence[Turn]) -> None:
        """Charges all that the process has used since the last call, while `looking` at those."""
        income, spent = self._cores * (time - self._time), cpu_time - self._cpu_time
        self._time, self._cpu_time = time, cpu_time
        if not looking:
            spent = min(spent, (1 - _LEAST_FOR_LOOKS) * income)
        self._owed = max(0.0, self._owed + spent - income)
        if any(each.is_of_the_first_round for each in looking):
            self._owed = min(self._owed, _OWED_FOR_THE_FIRST_ROUND)

    def next(self, waiting: Sequence[T], looking: Sequence[Turn]) -> T | None:
        rested = (each for each in waiting if each.is_new or self._time - each.since >= each.rest)
        first = max(rested, key=lambda each: each.claim(self._time), default=None)
        if first is None or len(looking) >= (_FIRST_LOOKS_AT_ONCE if first.is_new else 1):
            return None
        credit = _CREDIT_FOR_A_CHANGE if first.has_changed else 0.0
        if first.is_new:
            credit = _CREDIT_FOR_A_NEW_JOB
        return first if first.is_of_the_first_round or self._owed <= credit else None
