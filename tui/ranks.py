"""The tables of ranks and nodes."""

from collections.abc import Iterator

from textual.content import Content

from trainmon.records.report import Report
from trainmon.report import rank_wording
from trainmon.report.text import aligned
from trainmon.tui.panel import FIGURE, LABEL, Panel


class RankTable(Panel):
    def show(self, report: Report) -> None:
        self.display = bool(report.ranks)
        self.border_title = rank_wording.scope(report)
        self.border_subtitle = f"charts show rank {report.rank}"
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> Iterator[Content]:
        room = len(report.ranks) if len(report.ranks) < height else max(1, height - 2)
        yield from _table(rank_wording.rank_table(report, room), width)
        if more := len(report.ranks[room:]):
            yield Content.styled(f"and {more} more: press r", LABEL)


def rank_details(report: Report, width: int) -> Iterator[Content]:
    yield from _table(rank_wording.rank_table(report), width)
    yield Content()
    yield from _table(rank_wording.node_table(report), width)


def _table(rows: list[list[str]], width: int) -> Iterator[Content]:
    """A narrow table drops columns from the right."""
    while rows and len(rows[0]) > 2 and max(map(len, aligned(rows))) > width:
        rows = [row[:-1] for row in rows]
    for index, (row, line) in enumerate(zip(rows, aligned(rows), strict=True)):
        yield Content.styled(line, LABEL if not index else FIGURE if "*" in row[0] else "")
