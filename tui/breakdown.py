"""Where a step's time goes, by line."""

from collections.abc import Iterator

from rich.cells import cell_len
from textual.content import Content

from trainmon.render.breakdown import Breakdown, bar, breakdown
from trainmon.schema.report import Report, Row
from trainmon.tui.panel import Panel
from trainmon.tui.text import CODE, FIGURE, LABEL, fitted, short_place
from trainmon.units import UNKNOWN

_BAR = ""  # The name of their column.
_BY_IMPORTANCE = ("Share", _BAR, "ms", "Phase", "Line", "Finding", "Every", "On", "Trains")
_SHORTEST_BAR, _LONGEST_BAR = 5, 24  # A mark is then a fifth of the time, or about 4%.
_FOR_BARS = 0.07  # Of the width, so that a long line leaves a wide screen ten marks.
_WIDEST_CELL = 28  # A longer file name would take the room of the other columns.
_LEAST_SOURCE = 12  # Less of a line would not tell which it is.


class BreakdownPanel(Panel):
    def lines(self, report: Report, width: int, height: int) -> Iterator[Content]:
        shown = breakdown(report, max(1, height - 1))
        more = shown.rest and f"{shown.rest}, press 2"
        notes = filter(None, (str(report.gpu_idle or ""), more))
        self.entitle(shown.table.title, " · ".join(notes))
        return breakdown_lines(shown, width)


def breakdown_lines(shown: Breakdown, width: int) -> Iterator[Content]:
    """The header, then the rows."""
    if not shown.rows:
        return
    table = shown.table
    gap, widths = 2, _widths(shown, width, 2)
    if any(name not in widths for name in table.header if name != "Source"):
        gap, widths = 1, _widths(shown, width, 1)
    between = Content(" " * gap)
    figures = {name for at, name in enumerate(table.header) if table.is_figure(at)}

    def cell(name: str, text: str, style: str) -> Content:
        text = text.rjust(widths[name]) if name in figures else text
        text = short_place(text, widths[name]) if name == "Line" else text
        return fitted(Content.styled(text, LABEL if text == UNKNOWN else style), widths[name])

    yield between.join(cell(name, name, LABEL) for name in widths)
    for row, cells in zip(shown.rows, table.texts[1:], strict=True):
        texts = dict(zip(table.header, cells, strict=True))
        texts[_BAR], styles = bar(row.share, widths[_BAR], "■"), _styles(row)
        yield between.join(cell(name, texts[name], styles.get(name, "")) for name in widths)


def _widths(shown: Breakdown, width: int, gap: int) -> dict[str, int]:
    """Of the columns that fit, in order. What is left goes to the source, and then to the bars."""
    columns = zip(*shown.table.texts, strict=True)
    wanted = {texts[0]: max(map(cell_len, texts)) for texts in columns}
    wanted[_BAR] = max(_SHORTEST_BAR, int(width * _FOR_BARS))
    widths, left = {}, width + gap
    for name in _BY_IMPORTANCE:
        if name in wanted and (own := min(wanted[name], _WIDEST_CELL)) + gap <= left:
            widths[name], left = own, left - own - gap
    if "Source" in wanted and left - gap >= min(wanted["Source"], _LEAST_SOURCE):
        widths["Source"] = min(wanted["Source"], left - gap)
        left -= widths["Source"] + gap
    widths[_BAR] = min(_LONGEST_BAR, wanted[_BAR] + left)
    share, *others = shown.table.header
    return {name: widths[name] for name in (share, _BAR, *others) if name in widths}


def _styles(row: Row) -> dict[str, str]:
    colour = f"${row.phase}" if row.phase else LABEL
    return {
        "Share": FIGURE,
        _BAR: colour,
        "Phase": colour,
        "Line": "" if row.location else LABEL,
        "Finding": "bold $finding",
        "Source": f"bold {CODE}" if row.kind else CODE,
    }
