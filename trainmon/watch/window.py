"""One trainer's latest ticks, and what was last concluded from them."""

import math
from collections import deque

from trainmon.analysis.summary import Summary, summarise
from trainmon.records.tick import Tick
from trainmon.rules.verdict import Diagnosis, diagnose

_ENOUGH_SAMPLES, _LONGEST_STRETCH = 200, 5


class Window:
    def __init__(self, seconds: float, code_root: str | None) -> None:
        self.ticks: deque[Tick] = deque()
        self._seconds, self._code_root = seconds, code_root
        self._samples: deque[int] = deque()
        self._judged: tuple[Summary, Diagnosis] | None = None

    def add(self, tick: Tick) -> None:
        own = (chunk for chunk in tick.chunks if chunk.pid == tick.job.pid and not chunk.gil_only)
        self.ticks.append(tick)
        self._samples.append(sum(chunk.attempts for chunk in own))
        while len(self.ticks) > 2 and self._can_drop_oldest():
            self.ticks.popleft()
            self._samples.popleft()

    def judge(self) -> tuple[Summary, Diagnosis]:
        """A window that keeps every tick needs no memory of the last time."""
        earlier = self._judged if self._seconds < math.inf else None
        past, before = (earlier[0].remembered(), earlier[1]) if earlier else (None, None)
        summary = summarise(list(self.ticks), self._code_root, past)
        self._judged = summary, diagnose(summary, before)
        return self._judged

    def _can_drop_oldest(self) -> bool:
        """Where samples are dear, as with hundreds of threads, the window grows to hold enough."""
        span = self.ticks[-1].time - self.ticks[1].time
        if span < self._seconds:
            return False
        samples = sum(self._samples) - self._samples[0] - self._samples[1]
        return not 0 < samples < _ENOUGH_SAMPLES or span >= _LONGEST_STRETCH * self._seconds
