"""The first view: the verdict, then the evidence. A larger terminal gets more panels."""

from collections.abc import Iterator

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content

from trainmon.render import rank_wording, tables, wording
from trainmon.render.tables import Table
from trainmon.schema.report import Report
from trainmon.tui.flame import FlameGraph
from trainmon.tui.gauges import Gauge
from trainmon.tui.grid import Grid
from trainmon.tui.panel import Panel, View
from trainmon.tui.phases import PhaseBar
from trainmon.tui.source import SourcePanel
from trainmon.tui.text import LABEL, WARNING, wrapped
from trainmon.tui.timeline import Timeline
from trainmon.tui.trees import StagePanel
from trainmon.tui.verdict import VerdictPanel

_MOST_STAGES = 6
_OF_LOADING = ("slow_workers", "loader_in_main")


class Overview(View):
    def __init__(self) -> None:
        super().__init__()
        self._top = Horizontal(VerdictPanel(), SourcePanel(), id="top")
        self._tables = Horizontal(Members(), StagePanel(), HotLines(), id="tables")
        self._panels: list[Panel] = []
        self._most_rows = 0

    def compose(self) -> ComposeResult:
        yield self._top
        yield PhaseBar()
        yield Horizontal(Gauge("steps"), Gauge("gpu"), Gauge("cpu"), Gauge("disk"), id="gauges")
        yield Horizontal(Timeline(phases_only=True), FlameGraph(passive=True), id="extras")
        yield self._tables
        yield GapLine()

    def show(self, report: Report) -> None:
        self._panels = self._panels or list(self.query(Panel))
        self._top.set_class(not report.findings, "brief")
        self.set_class(bool(report.ranks), "ranked")
        self.set_class(not report.stacks, "no-stacks")
        loading = any(each.kind in _OF_LOADING for each in report.findings)
        staged = bool(loading and report.pipeline and not report.ranks)
        self.set_class(staged, "staged")
        # The charts get the room that the tables leave. It never returns, lest the layout jitter.
        rows = max(len(report.ranks or report.processes) + 1, len(report.hot_lines))
        rows = max(rows, (min(_MOST_STAGES, len(report.pipeline or ())) + 1) * staged)
        if rows > self._most_rows:
            self._most_rows, self._tables.styles.max_height = rows, rows + 2
        for panel in self._panels:
            panel.show(report)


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
        hottest = sorted(report.hot_lines, key=lambda hot: -hot.share)[:height]
        table = tables.hot_table(
            replace(report, hot_lines=sorted(hottest, key=lambda h: h.process))
        )
        self.entitle(table.title)
        if not table.rows:
            return iter([Content.styled("No stacks.", LABEL)])
        return map(Grid(table, width).row, range(len(table.rows)))


class GapLine(Panel):
    def show(self, report: Report) -> None:
        self.display = bool(wording.gaps(report))
        self.set_class(len("  ".join(wording.gaps(report))) > self.screen.size.width - 2, "long")
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        return wrapped("  ".join(wording.gaps(report)), width, style=WARNING)


def _first_rows(table: Table, count: int, width: int, height: int) -> Iterator[Content]:
    room = count if count < height else max(0, height - 2)
    grid = Grid(table._replace(rows=table.rows[:room]), width)
    yield grid.header()
    yield from map(grid.row, range(room))
    if count > room:
        yield Content.styled(f"and {count - room} more: press 6", LABEL)
