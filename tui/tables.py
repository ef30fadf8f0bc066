"""The views of workers and ranks, of storage and of GPUs: tables that sort."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar

from textual.binding import BindingType
from textual.content import Content
from textual.events import Click

from trainmon.render import gpu_wording, rank_wording, tables, wording
from trainmon.render.tables import Table
from trainmon.schema.report import Report
from trainmon.tui.grid import Grid
from trainmon.tui.panel import Hint, Scrolling
from trainmon.tui.text import BLANK, FIGURE, labelled

_Column = tuple[int, str]
"""The place of its table in the view, and its name."""


class Tables(Scrolling):
    BINDINGS: ClassVar[list[BindingType]] = [("<", "sort(-1)"), (">", "sort(1)"), ("i", "invert")]
    HINTS: ClassVar[tuple[Hint, ...]] = (("<>", "sort"), ("i", "invert"), ("↑↓", "scroll"))
    TITLE = ""

    def __init__(self) -> None:
        super().__init__()
        self._orders: dict[int, tuple[str, bool]] = {}
        self._chosen: _Column | None = None
        self._headers: dict[int, tuple[int, Grid]] = {}
        """By line."""

    def tables(self, report: Report) -> list[Table]:
        raise NotImplementedError

    def facts(self, report: Report) -> list[tuple[str, str]]:
        return []

    def action_sort(self, by: int) -> None:
        if columns := self._columns():
            index = columns.index(self._chosen) if self._chosen in columns else -(by > 0)
            self._sort(columns[(index + by) % len(columns)])

    def action_invert(self) -> None:
        if columns := self._columns():
            self._sort(self._chosen or columns[0])

    def on_click(self, event: Click) -> None:
        at = event.get_content_offset(self)
        if at is not None and (header := self._headers.get(at.y + self.scroller.top)):
            if name := header[1].column_at(at.x):
                self._sort((header[0], name))
            self.redraw()

    def lines(self, report: Report, width: int, height: int) -> Iterator[Content]:
        # Of hundreds of ranks, only the rows in sight are worth drawing.
        lines: list[Content | Callable[[], Content]] = []
        self._headers = {}
        for at, table in enumerate(self.tables(report)):
            name, inverted = self._orders.get(at, ("", False))
            if table.rows:
                table = table.sorted_by(name, inverted) if name in table.header else table
                grid = Grid(table, width, {name: "▲" if inverted else "▼"})
                self._headers[len(lines) + 1] = at, grid
                chosen = name if self._chosen == (at, name) else None
                lines += (Content.styled(table.title, FIGURE), grid.header(chosen))
                lines += (*(partial(grid.row, row) for row in range(len(table.rows))), BLANK)
        lines += labelled(self.facts(report), width)
        part = self.scroller.part(len(lines), height)
        self.entitle(self.TITLE, self.scroller.where)
        return (each if isinstance(each, Content) else each() for each in lines[part])

    def _columns(self) -> list[_Column]:
        return [
            (at, name)
            for at, grid in self._headers.values()
            for name in grid.table.header[: len(grid.widths)]
        ]

    def _sort(self, column: _Column) -> None:
        at, name = column
        self._orders[at] = name, self._orders.get(at) == (name, False) and self._chosen == column
        self._chosen = column


class WorkerView(Tables):
    TITLE = "Processes"

    def tables(self, report: Report) -> list[Table]:
        ranks = [rank_wording.rank_table(report), rank_wording.node_table(report)]
        return [*ranks, tables.process_table(report)]

    def facts(self, report: Report) -> list[tuple[str, str]]:
        odd = [("*", "The rank that the first finding blames.")] * any(r.odd for r in report.ranks)
        return [
            *wording.progress(report),
            *odd,
            ("Queued", "Ready to run, but waiting for a core."),
        ]


class StorageView(Tables):
    TITLE = "Storage"

    def tables(self, report: Report) -> list[Table]:
        return [*tables.storage_tables(report), tables.reader_table(report)]

    def facts(self, report: Report) -> list[tuple[str, str]]:
        none = [("Waits", "No wait on a mount was seen.")] * (not report.mounts)
        return (
            none
            + [each for each in wording.resources(report) if each[0] == "Network"]
            + _gaps(report, "io")
        )


class GpuView(Tables):
    TITLE = "GPUs"

    def tables(self, report: Report) -> list[Table]:
        return [
            tables.gpu_table(report)._replace(title="This host's cards"),
            tables.sync_table(report),
        ]

    def facts(self, report: Report) -> list[tuple[str, str]]:
        return gpu_wording.rows(report, others=False) + _gaps(report, "gpu")


def _gaps(report: Report, source: str) -> list[tuple[str, str]]:
    return [("Not read", each.reason) for each in report.missing if each.source == source]
