"""Stalls, phases, steps, GPU and I/O on one time axis."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import ClassVar, get_args

from textual.binding import BindingType
from textual.content import Content

from trainmon.render import wording
from trainmon.render.charts import lanes_of, stall_runs
from trainmon.schema.report import Kind, Phase, Point, Report
from trainmon.tui.chart import block_rows, columns_of, means
from trainmon.tui.panel import UP_AND_DOWN, Hint, Panel
from trainmon.tui.text import FIGURE, LABEL
from trainmon.units import offset

_SECONDS_A_COLUMN = (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 20, 30)
_NAMES, _SCALES = 13, 9
_GUTTER = _NAMES + _SCALES + 1
_TICK_STEPS = (5, 10, 15, 30, 60, 120, 300, 600)
_WORTH_A_LANE = 0.15


class Timeline(Panel):
    BINDINGS: ClassVar[list[BindingType]] = UP_AND_DOWN
    HINTS: ClassVar[tuple[Hint, ...]] = (("↑↓", "zoom"),)

    def __init__(self, phases_only: bool = False) -> None:
        super().__init__()
        self._phases_only = phases_only
        self._zoom: int | None = None
        """Until the user chooses, all of the history fits."""
        self._shown_zoom = 0

    def action_step(self, by: int) -> None:
        wanted = self._shown_zoom + by
        self._zoom = self._shown_zoom = min(len(_SECONDS_A_COLUMN) - 1, max(0, wanted))

    def lines(self, report: Report, width: int, height: int) -> Iterator[Content]:
        history, count = report.history, max(1, width - _GUTTER)
        span = history[-1].seconds - history[0].seconds if history else 0.0
        fitting = sum(each * count < span for each in _SECONDS_A_COLUMN[:-1])
        self._shown_zoom = fitting if self._zoom is None else self._zoom
        step = _SECONDS_A_COLUMN[self._shown_zoom]
        self.entitle(wording.of_rank("Timeline", report), f"{step:g} s a column")
        columns = columns_of(history, step, count)
        lanes = {} if self._phases_only else lanes_of(report)
        room = height - 2
        phases = _phases(history, columns, max(1, room - 2 * len(lanes)))
        heights = iter(_heights(len(phases), len(lanes), room))
        yield _stalls([_stall(history, column) for column in columns])
        for phase, shares in phases.items():
            yield from _lane(phase, "", "100%", block_rows(shares, 1, next(heights)), phase)
        for name, lane in lanes.items():
            rows = block_rows(means(lane.values, columns), lane.top, next(heights))
            yield from _lane(lane.title, lane.figure, lane.top_label, rows, name)
        yield _axis(step, count)


def _heights(phases: int, charts: int, room: int) -> list[int]:
    """A chart gets about twice the height of a phase, and all phases get the same."""
    each = round(room / max(1, phases + 2 * charts)) if charts else room
    each = max(1, min(each, (room - 2 * charts) // max(1, phases)))
    left = room - each * phases
    return [each] * phases + [max(1, (left + index) // charts) for index in range(charts)]


def _phases(
    history: Sequence[Point], columns: list[list[int]], most: int
) -> dict[Phase, list[float | None]]:
    seen = {phase for point in history for phase in point.phases or ()}
    lanes = {
        phase: means([p.phases.get(phase, 0.0) if p.phases else None for p in history], columns)
        for phase in get_args(Phase)
        if phase in seen
    }
    peaks = {phase: max(filter(None, shares), default=0.0) for phase, shares in lanes.items()}
    highest = sorted(peaks, key=lambda phase: -peaks[phase])[:most]
    return {p: lanes[p] for p in lanes if p in highest and peaks[p] >= _WORTH_A_LANE}


def _stall(history: Sequence[Point], column: list[int]) -> Kind | None:
    kinds = Counter(kind for index in column if (kind := history[index].stall))
    return max(kinds, key=kinds.__getitem__, default=None)


def _stalls(kinds: list[Kind | None]) -> Content:
    """A short one has its name beside it, where there is room."""
    line, runs = Content.styled("Stalls".ljust(_GUTTER), FIGURE), stall_runs(kinds)
    starts = [*(at for _, at, _ in runs[1:]), len(kinds)]
    for (kind, at, length), following in zip(runs, starts, strict=False):
        line = line.truncate(_GUTTER + at, pad=True)
        inside = length > len(kind)
        line += Content.styled(
            f"▏{kind}".ljust(length) if inside else "!" * length, "reverse $checkpoint"
        )
        if not inside and at + length + len(kind) < following:
            line += Content.styled(f" {kind}", "$checkpoint")
    return line


def _lane(title: str, figure: str, top: str, rows: list[str], colour: str) -> Iterator[Content]:
    names = [(title, f"bold ${colour}"), (figure, LABEL), *[("", "")] * len(rows)]
    for index, (row, (name, style)) in enumerate(zip(rows, names, strict=False)):
        scale = top if not index else "0" if index == len(rows) - 1 else ""
        room = _NAMES + _SCALES - len(scale)
        yield Content.assemble(
            (name[:room].ljust(room), style),
            (scale, LABEL),
            ("┤" if scale else "│", "$line"),
            (row, f"${colour}"),
        )


def _axis(step: float, count: int) -> Content:
    every = next((each for each in _TICK_STEPS if each / step >= 12), _TICK_STEPS[-1])
    room = round(every / step)
    labels = (
        f"-{offset(n * every)}".replace("m00s", "m") if n else "now"
        for n in range(count // room, -1, -1)
    )
    axis, width = "".join(f"{each}┴".rjust(room) for each in labels), _GUTTER + count
    return Content.styled(axis.rjust(width)[-width:], LABEL)
