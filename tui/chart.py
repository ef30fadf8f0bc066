"""Area charts on a fixed scale. Textual's Sparkline scales to its data instead."""

import math
from collections.abc import Sequence
from statistics import fmean

from trainmon.render.run_charts import RunChart
from trainmon.schema.report import Point

_LONGEST_POINT = 4.0
_WIDENING = 1.05  # A run's chart keeps its columns until it has grown by this factor.
_BLOCKS = " ▁▂▃▄▅▆▇█"
_BLANK = 0x2800
# The dots of a cell's left and right column, from the bottom up.
_DOTS = ((0x40, 0x04, 0x02, 0x01), (0x80, 0x20, 0x10, 0x08))


def braille_rows(values: Sequence[float | None], top: float, width: int, height: int) -> list[str]:
    """The newest value is at the right. Zero shows as a floor, and unknown as nothing."""
    if width < 1 or height < 1:
        return []
    shown = [None] * (2 * width) + list(values)
    levels = [
        0 if value is None else max(1, min(4 * height, round(4 * height * value / top)))
        for value in shown[-2 * width :]
    ]
    return [
        "".join(_cell(levels[2 * x] - 4 * row, levels[2 * x + 1] - 4 * row) for x in range(width))
        for row in reversed(range(height))
    ]


def _cell(left: int, right: int) -> str:
    dots = sum(_DOTS[0][: max(0, left)]) + sum(_DOTS[1][: max(0, right)])
    return chr(_BLANK + dots) if dots else " "


def block_rows(values: Sequence[float | None], top: float, height: int) -> list[str]:
    """One value a column. Next to nothing shows as a line, and unknown as nothing."""
    levels = [None if v is None else min(8 * height, round(8 * height * v / top)) for v in values]
    return [
        "".join(
            " "
            if level is None
            else "_"
            if level == row == 0
            else _BLOCKS[min(8, max(0, level - 8 * row))]
            for level in levels
        )
        for row in reversed(range(height))
    ]


def columns_of(history: Sequence[Point], step: float, count: int) -> list[list[int]]:
    """The points in each. Columns keep their times as the axis moves, so that nothing shimmers."""
    columns: list[list[int]] = [[] for _ in range(count)]
    first = math.ceil(history[-1].seconds / step) - count if history else 0
    for index, point in enumerate(history):
        length = point.seconds - history[index - 1].seconds if index else 0.0
        end = math.ceil(point.seconds / step) - first
        start = min(
            end - 1, math.ceil((point.seconds - min(length, _LONGEST_POINT)) / step) - first
        )
        for column in range(max(0, start), min(count, end)):
            columns[column].append(index)
    return columns


def run_step(span: float, count: int) -> float:
    """The seconds a column with which `count` of them hold the span."""
    exact = max(1.0, span) / max(1, count - 1)
    return math.pow(_WIDENING, math.ceil(math.log(exact, _WIDENING)))


def run_heights(chart: RunChart, end: float, step: float, count: int) -> list[float | None]:
    """Each column's mean, from 0 to 1. The last holds `end`."""
    first = math.floor(end / step) - count + 1
    columns: list[list[float]] = [[] for _ in range(count)]
    for since, until, value in chart.stretches:
        if value is not None:
            last, height = math.floor(until / step) - first, chart.height(value)
            start = min(last, math.floor(since / step) - first + 1)
            for column in range(max(0, start), min(count, last + 1)):
                columns[column].append(height)
    return [sum(each) / len(each) if each else None for each in columns]


def means(values: Sequence[float | None], columns: list[list[int]]) -> list[float | None]:
    known = (
        [each for index in column if (each := values[index]) is not None] for column in columns
    )
    return [fmean(each) if each else None for each in known]
