"""The first view: the verdict, where the time goes, and what readings there is room for."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget

from trainmon.render import rank_wording, tables, wording
from trainmon.render.breakdown import rows_of
from trainmon.render.tables import Table
from trainmon.schema.report import Report
from trainmon.tui.breakdown import BreakdownPanel
from trainmon.tui.flame import FlameGraph
from trainmon.tui.gauges import Gauge
from trainmon.tui.grid import Grid
from trainmon.tui.heights import Band, heights
from trainmon.tui.panel import Panel, View
from trainmon.tui.source import SourcePanel
from trainmon.tui.text import LABEL, WARNING, wrapped
from trainmon.tui.timeline import Timeline
from trainmon.tui.trees import StagePanel
from trainmon.tui.verdict import VerdictPanel

_MOST_STAGES = 6
_OF_LOADING = ("slow_workers", "loader_in_main")
_BORDER = 2
_WITH_FINDINGS, _WITHOUT = 14, 6  # The verdict's lines: for its evidence, or for opportunities.


class Overview(View):
    def __init__(self) -> None:
        super().__init__()
        gauges = Gauge("steps"), Gauge("gpu"), Gauge("cpu"), Gauge("disk")
        self._bands: dict[Band, Widget] = {
            "top": Horizontal(VerdictPanel(), SourcePanel()),
            "breakdown": BreakdownPanel(),
            "gauges": Horizontal(*gauges),
            "extras": Horizontal(Timeline(phases_only=True), FlameGraph(passive=True), id="extras"),
            "tables": Horizontal(Members(), StagePanel(), HotLines()),
        }
        self._gaps = GapLine()
        self._panels: list[Panel] = []
        self._report: Report | None = None
        self._most_lines = self._most_rows = 0

    def compose(self) -> ComposeResult:
        yield from self._bands.values()
        yield self._gaps

    def show(self, report: Report) -> None:
        self._report, self._panels = report, self._panels or list(self.query(Panel))
        hot_lines = tables.hot_lines(report)
        staged = _is_staged(report)
        self.set_class(bool(report.ranks), "ranked")
        self.set_class(not hot_lines, "no-hot-lines")
        self.set_class(staged, "staged")
        # The room of a table never returns, lest the layout jitter.
        stages = min(_MOST_STAGES, len(report.pipeline or ())) * staged
        rows = max(len(report.ranks or report.processes) + 1, len(hot_lines), stages + 1)
        self._most_rows = max(self._most_rows, rows)
        self._most_lines = max(self._most_lines, len(rows_of(report)))
        for panel in self._panels:
            panel.show(report)
        self._share_out()

    def on_resize(self) -> None:
        self._share_out()

    def _share_out(self) -> None:
        if (report := self._report) is None or not self.size:
            return
        has_breakdown = bool(rows_of(report))
        given = heights(
            room=self.size.height - self._gaps.wanted,
            top=_WITH_FINDINGS if report.findings else _WITHOUT,
            breakdown=self._most_lines + 1 + _BORDER if has_breakdown else 0,
            tables=self._most_rows + _BORDER,
            tables_matter=bool(report.ranks) or _is_staged(report) or not has_breakdown,
            has_extras=bool(report.stacks),
        )
        for name, band in self._bands.items():
            band.display, band.styles.height = given[name] > 0, given[name]


class Members(Panel):
    """The ranks or, of a single trainer, its processes."""

    def lines(self, report: Report, width: int, height: int) -> Iterator[Content]:
        count = len(report.ranks or report.processes)
        table = (
            rank_wording.rank_table(report, height)
            if report.ranks
            else tables.process_table(report)
        )
        self.entitle(table.title, "" if report.rank is None else f"charts show rank {report.rank}")
        return _first_rows(table, count, width, height)


class HotLines(Panel):
    def lines(self, report: Report, width: int, height: int) -> Iterator[Content]:
        table = tables.hot_table(report, height)
        self.entitle(table.title)
        return map(Grid(table, width).row, range(len(table.rows)))


class GapLine(Panel):
    wanted = 0
    """Its height."""

    def show(self, report: Report) -> None:
        text = "  ".join(wording.gaps(report))
        self.wanted = 2 if len(text) > self.screen.size.width - 2 else 1 if text else 0
        self.display, self.styles.height = bool(text), self.wanted
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        return wrapped("  ".join(wording.gaps(report)), width, style=WARNING)


def _is_staged(report: Report) -> bool:
    """Loading is slow, so its stages are shown."""
    loading = any(each.kind in _OF_LOADING for each in report.findings)
    return bool(loading and report.pipeline and not report.ranks)


def _first_rows(table: Table, count: int, width: int, height: int) -> Iterator[Content]:
    room = count if count < height else max(0, height - 2)
    grid = Grid(table._replace(rows=table.rows[:room]), width)
    yield grid.header()
    yield from map(grid.row, range(room))
    if count > room:
        yield Content.styled(f"and {count - room} more: press 6", LABEL)
