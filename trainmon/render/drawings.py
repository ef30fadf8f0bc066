"""The geometry of the HTML report's timeline and flame graphs."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple, get_args

from trainmon.render.charts import stall_runs
from trainmon.render.flame import Call, placed
from trainmon.render.run_charts import RunChart
from trainmon.schema.report import Kind, Phase, Point
from trainmon.units import offset

_TICK_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)
_MOST_TICKS = 7
_MOST_BOXES, _NARROWEST = 400, 0.001


class Box(NamedTuple):
    call: Call
    left: float
    width: float
    depth: int


class Axis:
    """Places are in hundredths of the width. A point covers the time since the one before."""

    def __init__(self, history: Sequence[Point]) -> None:
        times = [point.seconds for point in history]
        self._history = history
        self._start = max(0.0, 2 * times[0] - times[1]) if len(times) > 1 else 0.0
        self._span = (times[-1] - self._start if times else 0.0) or 1.0
        self._edges = [self._place(time) for time in (self._start, *times)]

    def ticks(self) -> list[tuple[float, str]]:
        step = _tick_step(self._span)
        times = range(0, int(self._start + self._span) + 1, step)[int(self._start // step) :]
        return [(self._place(time), offset(time)) for time in times if time >= self._start]

    def area(self, values: Sequence[float | None], top: float) -> str:
        """An SVG path in a box of 100 by 100, with gaps where nothing is known."""
        parts = []
        spans = zip(pairwise(self._edges), values, strict=True)
        for known, run in groupby(spans, key=lambda pair: pair[1] is not None):
            steps = [
                (a, b, min(98, 100 - round(100 * min(1, (v or 0) / top)))) for (a, b), v in run
            ]
            if known:
                outline = "".join(f"V{height}H{right:g}" for _, right, height in steps)
                parts.append(f"M{steps[0][0]:g} 100{outline}V100Z")
        return "".join(parts)

    def phases(self) -> list[tuple[Phase, str]]:
        """Each covers the ones before it too, and is drawn behind them."""
        layers: list[tuple[Phase, str]] = []
        tops = [0.0 if point.phases else None for point in self._history]
        for phase in get_args(Phase):
            shares = [(point.phases or {}).get(phase, 0.0) for point in self._history]
            if any(shares):
                tops = [None if t is None else t + s for t, s in zip(tops, shares, strict=True)]
                layers.insert(0, (phase, self.area(tops, 1)))
        return layers

    def stalls(self) -> list[tuple[Kind, float, float]]:
        return [
            (kind, self._edges[at], round(self._edges[at + length] - self._edges[at], 2))
            for kind, at, length in stall_runs([point.stall for point in self._history])
        ]

    def _place(self, time: float) -> float:
        return round(100 * (time - self._start) / self._span, 2)


class RunAxis:
    """From the run's start. Places are in hundredths of the width."""

    def __init__(self, start: float, end: float) -> None:
        self._start, self._span = start, (end - start) or 1.0
        self.watched_from = self._place(0) if start < 0 else None

    def ticks(self) -> list[tuple[float, str]]:
        # Without a past, the times are those of the timeline.
        origin = min(0.0, self._start)
        times = range(0, int(self._start + self._span - origin) + 1, _tick_step(self._span))
        return [(self._place(origin + t), offset(t)) for t in times if origin + t >= self._start]

    def area(self, chart: RunChart) -> str:
        """An SVG path in a box of 100 by 100, with gaps where nothing is known."""
        parts: list[str] = []
        reached = None
        for since, until, value in chart.stretches:
            if value is None:
                continue
            if since != reached:
                parts.append(f"{'V100Z' if parts else ''}M{self._place(since):g} 100")
            height = min(98, round(100 - 100 * chart.height(value), 1))
            parts.append(f"V{height:g}H{self._place(until):g}")
            reached = until
        return "".join(parts) + "V100Z" if parts else ""

    def _place(self, time: float) -> float:
        return round(100 * (time - self._start) / self._span, 2)


def _tick_step(span: float) -> int:
    fitting = (each for each in _TICK_STEPS if span / each <= _MOST_TICKS)
    return next(fitting, int(span) // _MOST_TICKS)


def boxes(root: Call) -> list[Box]:
    """The widest, which keeps the file small. A caller is never narrower than what it calls."""
    whole = root.share or 1.0
    found = [Box(c, start / whole, c.share / whole, depth) for c, start, depth in placed(root)]
    widest = sorted(found, key=lambda box: (-round(box.width, 9), box.depth))[:_MOST_BOXES]
    return [box for box in widest if box.width >= _NARROWEST]
