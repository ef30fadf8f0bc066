"""Lays a table out in columns."""

from rich.cells import cell_len
from textual.content import Content

from trainmon.render.tables import Table
from trainmon.tui.text import CODE, FIGURE, LABEL, SHORTEST_PLACE, short_place

_WIDEST, _LEAST_OF_THE_LAST = 40, 8
_LONG_PLACE = 24  # Beyond this, a file's name gets only what the last column leaves.


class Grid:
    """The last column takes what is left. Those that do not fit are dropped."""

    def __init__(self, table: Table, width: int, marks: dict[str, str] | None = None) -> None:
        self.table = table
        self._header = [f"{name}{(marks or {}).get(name, '')}" for name in table.header]
        self._figures = [table.is_figure(index) for index in range(len(table.header))]
        self.widths: list[int] = []
        for index, name in enumerate(self._header):
            wanted = max(
                cell_len(text) for text in (name, *(row[index].text for row in table.rows))
            )
            left = width - sum(self.widths) - 2 * index
            if index == len(self._header) - 1 and left >= _LEAST_OF_THE_LAST:
                wanted = min(wanted, left)
            elif name == "Line" and left >= SHORTEST_PLACE:
                spare = left - 2 - max((len(row[-1].text) for row in table.rows), default=0)
                wanted = min(wanted, left, _WIDEST, max(_LONG_PLACE, spare))
            elif (wanted := min(wanted, _WIDEST)) > left:
                break
            self.widths.append(wanted)

    def header(self, chosen: str | None = None) -> Content:
        styles = [f"reverse {FIGURE}" if name == chosen else LABEL for name in self.table.header]
        return self._line(self._header, styles)

    def row(self, index: int) -> Content:
        cells = zip(self.table.header, self.table.rows[index], self.widths, strict=False)
        texts = [
            short_place(cell.text, width) if name == "Line" else cell.text
            for name, cell, width in cells
        ]
        usual = FIGURE if self.table.rows[index][0].text.startswith("* ") else ""
        return self._line(
            texts, [CODE if name == "Source" else usual for name in self.table.header]
        )

    def column_at(self, x: int) -> str | None:
        for name, width in zip(self.table.header, self.widths, strict=False):
            if (x := x - width - 2) < 0:
                return name
        return None

    def _line(self, texts: list[str], styles: list[str]) -> Content:
        parts: list[str | tuple[str, str]] = []
        for text, style, width, right in zip(
            texts, styles, self.widths, self._figures, strict=False
        ):
            if (spare := width - cell_len(text)) < 0:
                text = Content(text).truncate(width, ellipsis=True).plain
            parts += (" " * spare * right, (text, style), " " * spare * (not right), "  ")
        return Content.assemble(*parts[:-1])
