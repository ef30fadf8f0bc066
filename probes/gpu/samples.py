"""Turns the driver's buffer of load samples into an even series on our clock.

Drivers stamp samples by the time of day or by the time since boot, and some buffer nothing while
the card idles.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise

LoadReading = tuple[float, float]
"""When its period ended, and the load."""

_MICROSECONDS = 1_000_000
_LONGER_THAN_ANY_UPTIME = 10**15
_SHORTEST_PERIOD, _USUAL_PERIOD, _LONGEST_PERIOD = 1 / 6, 0.2, 1.0
_LATE = 2.5
"""In periods. Until then a sample may still be on its way."""
_FULL = 0.98
_UNWATCHED = 5.0
"""After a longer absence, samples may be missing because they were overwritten."""


def not_ahead(stamp: int) -> int:
    """Once the time of day is set back, no sample would count as new."""
    ahead = stamp / _MICROSECONDS > time.time() + _LONGEST_PERIOD
    return int((time.time() - _LONGEST_PERIOD) * _MICROSECONDS) if ahead else stamp


class SampleBuffer:
    def __init__(self) -> None:
        self._seen = 0
        self._lag, self._latest = math.inf, 0.0
        self._gaps: deque[float] = deque(maxlen=32)
        self._covered = self._asked = -math.inf

    @property
    def since(self) -> int:
        """The stamp after which samples are wanted."""
        return not_ahead(self._seen)

    def readings(
        self,
        samples: Sequence[tuple[int, float]],
        now: float,
        current: Callable[[], list[LoadReading]],
    ) -> list[LoadReading]:
        """`current` asks for the load of this moment."""
        fresh = self._on_our_clock(samples, now)
        watched, self._asked = now - self._asked < _UNWATCHED, now
        if not watched:
            readings = current()  # What the buffer holds may be of any age.
            self._covered, self._latest = now, readings[-1][1] if readings else 0.0
            return readings
        readings = []
        for end, load in fresh:
            gap = self._filled(end - self._period, 0.0)
            # Between two full samples, a single missing one was skipped rather than idle.
            skipped = len(gap) == 1 and min(self._latest, load) >= _FULL
            readings += [*([] if skipped else gap), (end, load)]
            self._covered, self._latest = max(self._covered, end), load
        if now - self._covered > _LATE * self._period:
            # A buffer that has stopped under load is replaced by the current reading.
            for _, load in current():
                if not (load and fresh):
                    readings += self._filled(now - self._period, load)
                    self._latest = load
        return readings

    @property
    def _period(self) -> float:
        usual = sorted(self._gaps)[len(self._gaps) // 4] if self._gaps else _USUAL_PERIOD
        return min(_LONGEST_PERIOD, max(_SHORTEST_PERIOD, usual))

    def _filled(self, until: float, load: float) -> list[LoadReading]:
        start, period = self._covered, self._period
        ends = [start + period * n for n in range(1, round((until - start) / period) + 1)]
        self._covered = max([start, *ends])
        return [(end, load) for end in ends]

    def _on_our_clock(self, samples: Sequence[tuple[int, float]], now: float) -> list[LoadReading]:
        since = self.since
        fresh = sorted(each for each in samples if since < each[0] == not_ahead(each[0]))
        self._seen = fresh[-1][0] if fresh else since
        if not fresh:
            return []
        stamps = [stamp / _MICROSECONDS for stamp in (since, *(each[0] for each in fresh)) if stamp]
        self._gaps += (b - a for a, b in pairwise(stamps) if b - a < _LATE * _LONGEST_PERIOD)
        # No sample is from the future, so on an unknown clock the least lag is the offset.
        self._lag = min(self._lag, now - stamps[-1])
        offset = now - time.time() if self._seen > _LONGER_THAN_ANY_UPTIME else self._lag
        return [(stamp / _MICROSECONDS + offset, load) for stamp, load in fresh]
