"""Keeps a window of ticks and the charts' history, and gives the Report for them."""

import math
from collections import deque
from itertools import islice, takewhile

from msgspec.structs import replace

from trainmon.analysis.gpu.use import gpu_use
from trainmon.analysis.pace import with_margin
from trainmon.analysis.summary import Summary, summarise
from trainmon.analysis.traffic import traffic_of
from trainmon.analysis.usage import ratio, total, usage_of
from trainmon.records.pace import Steps
from trainmon.records.report import Point, Report
from trainmon.records.tick import Tick
from trainmon.rules.assemble import assemble
from trainmon.rules.verdict import Diagnosis, diagnose

LIVE_WINDOW = 30.0
_STEP_CHART_WINDOW = 12.0
_HISTORY_POINTS = 600
_ENOUGH_SAMPLES, _LONGEST_STRETCH = 200, 5


class Watch:
    """With no `window`, the one report covers every tick."""

    def __init__(
        self, window: float = math.inf, code_root: str | None = None, began: float | None = None
    ) -> None:
        self._window, self._code_root, self._began = window, code_root, began
        self._ticks: deque[Tick] = deque()
        self._history: deque[Point] = deque(maxlen=_HISTORY_POINTS)
        self._live: tuple[Summary, Diagnosis] | None = None
        self._judged = -math.inf
        self._recent_steps: Steps | None = None

    def add(self, tick: Tick, every: float = 0.0) -> bool:
        """Judging is dear, so it may be done only `every` few seconds. True if it was done."""
        if self._began is None:
            self._began = tick.time
        self._ticks.append(tick)
        while len(self._ticks) > 2 and self._can_drop_oldest():
            self._ticks.popleft()
        if due := tick.ended or tick.time - self._judged >= every:
            self._judged = tick.time
        if len(self._ticks) > 1 and not tick.ended:
            if due:
                self._recent_steps = self._recent().pace.steps
            self._history.append(self._point(tick.time - self._began, self._recent_steps))
        if due and self._window < math.inf:
            self._live = self._judge()
        return due

    def report(self) -> Report:
        summary, diagnosis = self._live or self._judge()
        report = assemble(summary, diagnosis, list(self._history))
        if self._live or report.steps is None or summary.trainer is None:
            return report
        return replace(report, steps=with_margin(report.steps, summary.living, summary.trainer))

    def _judge(self) -> tuple[Summary, Diagnosis]:
        past, before = (self._live[0].remembered(), self._live[1]) if self._live else (None, None)
        summary = summarise(list(self._ticks), self._code_root, past)
        return summary, diagnose(summary, before)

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
