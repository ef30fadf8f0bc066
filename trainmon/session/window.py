"""One trainer's latest ticks, and what was last concluded from them."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from trainmon.analysis.dying import with_facts_kept
from trainmon.analysis.stacks.phases import Classifier
from trainmon.analysis.summary import Summary, summarise, worth_remembering
from trainmon.rules.diagnosis import diagnose
from trainmon.rules.verdict import Diagnosis
from trainmon.schema.tick import Tick

_Lane = Literal["trainer", "gil", "child"]
_ENOUGH_SAMPLES: dict[_Lane, int] = {"trainer": 200, "gil": 100, "child": 1}
_LONGEST_STRETCH = 5


class TickWindow:
    def __init__(self, seconds: float, code_root: str | None) -> None:
        self.ticks: deque[Tick] = deque()
        self._seconds, self._classifier = seconds, Classifier(code_root)
        self._reads: deque[list[tuple[_Lane, float, int]]] = deque()
        self._judged: tuple[Summary, Diagnosis] | None = None

    def add(self, tick: Tick) -> None:
        if self.ticks and tick.exec_time not in (None, self.ticks[-1].exec_time):
            self.ticks.clear()
            self._reads.clear()
            self._judged, self._classifier = None, Classifier(self._classifier.code.root)
        self._classifier.add_lines(tick.lines)
        self.ticks.append(with_facts_kept(tick, self.ticks[-1]) if self.ticks else tick)
        self._reads.append(list(_reads_in(tick)))
        while len(self.ticks) > 2 and self._can_drop_oldest():
            self.ticks.popleft()
            self._reads.popleft()

    def judge(self) -> tuple[Summary, Diagnosis]:
        """A window that keeps every tick needs no memory of the last time."""
        earlier = self._judged if self._seconds < math.inf else None
        past, before = (worth_remembering(earlier[0]), earlier[1]) if earlier else (None, None)
        past = replace(past, shown=tuple(before.kinds)) if past and before else past
        summary = summarise(list(self.ticks), self._classifier, past)
        self._judged = summary, diagnose(summary, before)
        return self._judged

    @property
    def diagnosis(self) -> Diagnosis | None:
        return self._judged[1] if self._judged else None

    def _can_drop_oldest(self) -> bool:
        """Where samples are dear, as with hundreds of threads, the window grows to hold enough."""
        since = self.ticks[1].time
        if (span := self.ticks[-1].time - since) < self._seconds:
            return False
        left: dict[_Lane, int] = {}
        for lane, middle, count in (each for reads in self._reads for each in reads):
            left[lane] = left.get(lane, 0) + count * (middle >= since)
        enough = all(count >= _ENOUGH_SAMPLES[lane] for lane, count in left.items())
        return enough or span >= _LONGEST_STRETCH * self._seconds


def _reads_in(tick: Tick) -> Iterator[tuple[_Lane, float, int]]:
    """Each with the middle of its time."""
    yield from (("gil", (each.start + each.end) / 2, each.reads) for each in tick.gil)
    for track in tick.tracks:
        if track.is_main:
            lane: _Lane = "trainer" if track.pid == tick.job.pid else "child"
            yield lane, (track.start + track.end) / 2, track.reads
