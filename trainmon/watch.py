"""Keeps a window of ticks and the charts' history, and gives the Report for them."""

import math
from collections import deque
from dataclasses import replace
from itertools import islice, takewhile

from trainmon.analysis.gpu import gpu_use
from trainmon.analysis.summary import Summary, summarise
from trainmon.analysis.traffic import traffic_of
from trainmon.analysis.usage import ratio, total, usage_of
from trainmon.records.pace import Steps
from trainmon.records.report import Point, Report
from trainmon.records.tick import Tick
from trainmon.rules.assemble import assemble

LIVE_WINDOW = 30.0
_STEP_CHART_WINDOW = 12.0
_HISTORY_POINTS = 600
_ENOUGH_SAMPLES, _LONGEST_STRETCH = 200, 5


class Watch:
    def __init__(self, window: float = math.inf, code_root: str | None = None) -> None:
        self._window, self._code_root = window, code_root
        self._ticks: deque[Tick] = deque()
        self._history: deque[Point] = deque(maxlen=_HISTORY_POINTS)
        self._began: float | None = None
        self._has_stepped = False

    def add(self, tick: Tick) -> None:
        if self._began is None:
            self._began = tick.time
        self._ticks.append(tick)
        while len(self._ticks) > 2 and self._can_drop_oldest():
            self._ticks.popleft()
        if len(self._ticks) > 1 and not tick.ended:
            recent = self._recent()
            self._has_stepped |= recent.pace.has_stepped and recent.pace.seen >= 2
            self._history.append(self._point(tick.time - self._began, recent.pace.steps))

    def report(self) -> Report:
        summary = summarise(list(self._ticks), self._code_root)
        # A job that once trained is never "starting" again.
        pace = replace(summary.pace, has_stepped=summary.pace.has_stepped or self._has_stepped)
        summary = replace(summary, pace=pace)
        return assemble(summary, list(self._history))

    def _can_drop_oldest(self) -> bool:
        """Where samples are dear, as with hundreds of threads, the window grows to hold enough."""
        span = self._ticks[-1].time - self._ticks[1].time
        if span < self._window:
            return False
        samples = sum(
            chunk.attempts
            for tick in islice(self._ticks, 2, None)
            for chunk in tick.chunks
            if chunk.pid == tick.job.pid and not chunk.gil_only
        )
        return not 0 < samples < _ENOUGH_SAMPLES or span >= _LONGEST_STRETCH * self._window

    def _recent(self) -> Summary:
        since = self._ticks[-1].time - _STEP_CHART_WINDOW
        recent = takewhile(lambda tick: tick.time >= since, reversed(self._ticks))
        return summarise(list(recent)[::-1], self._code_root)

    def _point(self, age: float, steps: Steps | None) -> Point:
        pair = [self._ticks[-2], self._ticks[-1]]
        seconds = pair[1].time - pair[0].time
        usage = usage_of(pair)
        cores = ratio(total(each.cpu for each in usage), seconds)
        gpu = gpu_use(pair[1:], pair[1].runtime)
        card = gpu.card or next(iter(gpu.cards), None)
        return Point(
            seconds=round(age, 1),
            steps_per_second=steps.per_second if steps else None,
            gpu_load=None if card is None or card.load is None else round(card.load, 3),
            used_cores=None if cores is None else round(cores, 2),
            disk_read_bytes_per_second=traffic_of(pair, usage, seconds).disk_read_bytes_per_second,
        )
