"""The first view: the verdict, where the time goes, and what readings there is room for."""

from collections.abc import Iterator
from functools import partial
from typing import get_args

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
from trainmon.tui.gauges import Gauge, GaugeName, gauges_of
from trainmon.tui.grid import Grid
from trainmon.tui.heights import Band, heights
from trainmon.tui.outlook import OutlookPanel, figure_lines, lines_ahead
from trainmon.tui.panel import Panel, View
from trainmon.tui.source import SourcePanel
from trainmon.tui.text import LABEL, WARNING, wrapped
from trainmon.tui.timeline import Timeline
from trainmon.tui.trees import StagePanel
from trainmon.tui.verdict import VerdictPanel

_MOST_STAGES = 6
_OF_LOADING = ("slow_workers", "loader_in_main")
_BORDER = _PADDING = 2
_NARROWEST_GAUGE = 26  # Three at 80 columns, each with its scale and its span.
_WITH_FINDINGS = 14  # The verdict's lines, for its advice and its evidence.
_MOST_OPPORTUNITIES = 3  # The rest are in the Findings view.


class Overview(View):
    def __init__(self) -> None:
        super().__init__()
        self._gauges: dict[GaugeName, Gauge] = {name: Gauge(name) for name in get_args(GaugeName)}
        self._outlook = OutlookPanel()
        self._bands: dict[Band, Widget] = {
            "top": Horizontal(VerdictPanel(), SourcePanel()),
            "breakdown": BreakdownPanel(),
            "outlook": self._outlook,
            "gauges": Horizontal(*self._gauges.values()),
            "extras": Horizontal(Timeline(phases_only=True), FlameGraph(passive=True), id="extras"),
            "tables": Horizontal(Members(), StagePanel(), HotLines()),
        }
        self._gaps = GapLine()
        self._panels: list[Panel] = []
        self._report: Report | None = None
        self._most_lines = self._most_rows = self._most_ahead = self._most_calm = 0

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
        self._most_ahead = max(self._most_ahead, len(lines_ahead(report, self.size.width)))
        charts = gauges_of(report)
        for name, gauge in self._gauges.items():
            gauge.chart = charts.get(name)
        self._gaps.measure(report)
        self._share_out()
        for panel in self._panels:
            panel.show(report)

    def on_resize(self) -> None:
        if self._report:
            self.show(self._report)

    def _share_out(self) -> None:
        if (report := self._report) is None or not self.size:
            return
        width, has_breakdown = self.size.width, bool(rows_of(report))
        known = [name for name, gauge in self._gauges.items() if gauge.chart]
        charted = known[: max(1, width // _NARROWEST_GAUGE)]
        if not report.findings:
            sentence = wrapped(wording.headline(report), width - _BORDER - _PADDING)
            calm = len(sentence) + len(report.opportunities[:_MOST_OPPORTUNITIES])
            self._most_calm = max(self._most_calm, calm)
        share_out = partial(
            heights,
            room=self.size.height - self._gaps.wanted,
            top=_WITH_FINDINGS if report.findings else self._most_calm + _BORDER,
            breakdown=self._most_lines + 1 + _BORDER if has_breakdown else 0,
            tables=self._most_rows + _BORDER,
            tables_matter=bool(report.ranks) or _is_staged(report) or not has_breakdown,
            has_extras=bool(report.stacks),
        )
        given = share_out(outlook=self._outlook_height(report, charted))
        if not given["gauges"]:
            charted = []
            given = share_out(outlook=self._outlook_height(report, charted))
        self._outlook.charted = charted
        for subject, gauge in self._gauges.items():
            gauge.display = subject in charted
        for name, band in self._bands.items():
            band.display, band.styles.height = given[name] > 0, given[name]

    def _outlook_height(self, report: Report, charted: list[GaugeName]) -> int:
        """The figures get one line beside the charts, and two in their place."""
        figures = figure_lines(report, charted, self.size.width - _PADDING, 1 if charted else 2)
        return self._most_ahead + len(figures)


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
        whose = {cells[0].text for cells in table.rows}
        if whose == {"worker"}:  # The border can say that, and the source needs the room.
            table = Table(table.title, table.header[1:], [cells[1:] for cells in table.rows])
        self.entitle(table.title, wording.SHARES_OF["worker"] if whose == {"worker"} else "")
        return map(Grid(table, width).row, range(len(table.rows)))


class GapLine(Panel):
    wanted = 0
    """Its height."""

    def measure(self, report: Report) -> None:
        text = "  ".join(wording.gaps(report))
        self.wanted = 2 if len(text) > self.screen.size.width - 2 else 1 if text else 0
        self.display, self.styles.height = bool(text), self.wanted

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
