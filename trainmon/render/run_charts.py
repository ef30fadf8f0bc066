"""The charts that start at the run's start: its speed, its loss and its learning rate."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from trainmon.render.charts import round_top
from trainmon.render.outlook_wording import loss_figure
from trainmon.schema.outlook import EarlierPoint
from trainmon.schema.report import Point, Report
from trainmon.units import UNKNOWN, number, scalar

RunChartName = Literal["steps", "loss", "rate"]
_ValueOf = Callable[[EarlierPoint | Point], float | None]
_USUAL, _ABOVE_USUAL = (
    0.95,
    4,
)  # A spike is cut at 4 times the 95th percentile, or all else is flat.
_SMALLEST, _LARGEST = 1e-30, 1e300  # Of a scale, so that it can be divided by and rounded up.


class Stretch(NamedTuple):
    """A value, and the time that it stands for on the clock of `history`."""

    since: float
    until: float
    value: float | None


class RunChart(NamedTuple):
    title: str
    stretches: list[Stretch]
    """Oldest first."""
    bottom: float
    """Zero, unless the values go below it."""
    top: float
    unit: str
    figure: str

    @property
    def scale(self) -> str:
        return f"{scalar(self.bottom)} to {scalar(self.top)}{self.unit}"

    def height(self, value: float) -> float:
        """From 0 to 1."""
        return min(1.0, max(0.0, (value - self.bottom) / (self.top - self.bottom)))


def speed_chart(report: Report) -> RunChart | None:
    """None unless there are earlier points, as `history` has a chart of its own."""
    if all(each.steps_per_second is None for each in report.earlier):
        return None
    figure = f"{number(report.steps.per_second)} steps/s" if report.steps else UNKNOWN
    return _chart("Steps", _stretches(report, lambda each: each.steps_per_second), "/s", figure)


def loss_chart(report: Report) -> RunChart | None:
    stretches = _stretches(report, lambda each: each.loss)
    if not (stretches or report.loss):
        return None
    return _chart("Loss", stretches, "", loss_figure(report.loss) if report.loss else UNKNOWN)


def rate_chart(report: Report) -> RunChart | None:
    stretches = _stretches(report, lambda each: each.learning_rate)
    if not stretches:
        return None
    return _chart("Learning rate", stretches, "", scalar(report.learning_rate))


def run_charts(report: Report) -> dict[RunChartName, RunChart]:
    charts: dict[RunChartName, RunChart | None] = {
        "steps": speed_chart(report),
        "loss": loss_chart(report),
        "rate": rate_chart(report),
    }
    return {name: chart for name, chart in charts.items() if chart and chart.stretches}


def run_span(report: Report) -> tuple[float, float]:
    """The first and the last time that any of these charts has."""
    times = [each.seconds for each in report.earlier] + [each.seconds for each in report.history]
    return min(times, default=0.0), max(times, default=0.0)


def _stretches(report: Report, value_of: _ValueOf) -> list[Stretch]:
    """The earlier points count up to the first value that was watched. Empty if none is known."""
    watched = _of_points(report.history, value_of)
    began = next((each.since for each in watched if each.value is not None), math.inf)
    logged = [each for each in report.earlier if each.seconds <= began]
    stretches = _of_points(logged, value_of) + [each for each in watched if each.since >= began]
    return stretches if any(each.value is not None for each in stretches) else []


def _of_points(points: Sequence[EarlierPoint | Point], value_of: _ValueOf) -> list[Stretch]:
    """A point stands for the time since the one before."""
    times = [each.seconds for each in points]
    return [
        Stretch(since, point.seconds, _finite(value_of(point)))
        for since, point in zip(times[:1] + times, points, strict=False)
    ]


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _chart(title: str, stretches: list[Stretch], unit: str, figure: str) -> RunChart:
    values = [each.value for each in stretches if each.value]
    above = _reach([each for each in values if each > 0])
    below = _reach([-each for each in values if each < 0])
    if not below:
        return RunChart(title, stretches, 0, above or 1, unit, figure)
    return RunChart(title, stretches, -below, above, unit, figure)


def _reach(sizes: list[float]) -> float:
    """How far a scale goes from zero for these."""
    if not sizes:
        return 0
    sizes = sorted(sizes)
    usual = sizes[int(_USUAL * (len(sizes) - 1))]
    return round_top([min(sizes[-1], _ABOVE_USUAL * usual, _LARGEST)], _SMALLEST)
