"""One trainer's latest ticks, and what was last concluded from them."""

import math
from collections import deque
from typing import Literal

from trainmon.analysis.summary import Summary, summarise
from trainmon.records.report import Finding
from trainmon.records.tick import Chunk, Tick
from trainmon.rules.verdict import Diagnosis, diagnose

_Lane = Literal["trainer", "gil", "child"]
_ENOUGH_SAMPLES: dict[_Lane, int] = {"trainer": 200, "gil": 100, "child": 1}
_LONGEST_STRETCH = 5


class Window:
    def __init__(self, seconds: float, code_root: str | None) -> None:
        self.ticks: deque[Tick] = deque()
        self._seconds, self._code_root = seconds, code_root
        self._chunks: deque[list[tuple[_Lane, float, int]]] = deque()
        self._judged: tuple[Summary, Diagnosis] | None = None

    def add(self, tick: Tick) -> None:
        if self.ticks and tick.exec_time not in (None, self.ticks[-1].exec_time):
            self.ticks.clear()
            self._chunks.clear()
            self._judged = None
        self.ticks.append(tick)
        self._chunks.append(
            [(_lane(c, tick), (c.start + c.end) / 2, c.attempts) for c in tick.chunks]
        )
        while len(self.ticks) > 2 and self._can_drop_oldest():
            self.ticks.popleft()
            self._chunks.popleft()

    def judge(self) -> tuple[Summary, Diagnosis]:
        """A window that keeps every tick needs no memory of the last time."""
        earlier = self._judged if self._seconds < math.inf else None
        past, before = (earlier[0].remembered(), earlier[1]) if earlier else (None, None)
        summary = summarise(list(self.ticks), self._code_root, past)
        self._judged = summary, diagnose(summary, before)
        return self._judged

    @property
    def minor_losses(self) -> list[Finding]:
        return list(self._judged[1].minor) if self._judged else []

    def _can_drop_oldest(self) -> bool:
        """Where samples are dear, as with hundreds of threads, the window grows to hold enough."""
        since = self.ticks[1].time
        if (span := self.ticks[-1].time - since) < self._seconds:
            return False
        left: dict[_Lane, int] = {}
        for lane, middle, count in (each for chunks in self._chunks for each in chunks):
            left[lane] = left.get(lane, 0) + count * (middle >= since)
        enough = all(count >= _ENOUGH_SAMPLES[lane] for lane, count in left.items())
        return enough or span >= _LONGEST_STRETCH * self._seconds


def _lane(chunk: Chunk, tick: Tick) -> _Lane:
    return "child" if chunk.pid != tick.job.pid else "gil" if chunk.gil_only else "trainer"
