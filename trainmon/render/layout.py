"""Wraps sentences and aligns tables, for a terminal's width or a fixed one."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

_WIDTH = 88  # Of piped and saved text, which must not depend on who wrote it.
_WIDEST = 120  # Longer lines of prose are hard to follow.
_NARROWEST = 30  # An indent must leave room for words.
_CUT = "..."


class Terminal(NamedTuple):
    columns: int
    rows: int


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


class Layout(NamedTuple):
    terminal: Terminal | None = None
    """None for a pipe or a file, whose tables may be of any width."""

    @property
    def width(self) -> int:
        """Of prose."""
        return min(max(self.terminal.columns, _NARROWEST), _WIDEST) if self.terminal else _WIDTH

    def wrap(self, text: str, lead: str = "") -> str:
        """Breaks at spaces only: a path or a command must survive a copy and paste."""
        return textwrap.fill(
            text,
            self.width,
            initial_indent=lead,
            subsequent_indent=" " * len(lead),
            break_long_words=False,
            break_on_hyphens=False,
        )

    def whole(self, text: str, lead: str = "") -> str:
        """A line of which nothing may be lost. Only a terminal gets it wrapped."""
        return self.wrap(text, lead) if self.terminal else lead + text

    def code(self, text: str, lead: str) -> str:
        """As `whole`, but it may break anywhere, since code has few spaces."""
        if self.terminal is None:
            return lead + text
        return textwrap.fill(text, self.width, initial_indent=lead, subsequent_indent=f"{lead}  ")

    def cut(self, line: str) -> str:
        """A line whose end can be spared. Only a terminal gets it shortened."""
        if self.terminal is None or len(line) <= self.terminal.columns:
            return line
        return line[: max(0, self.terminal.columns - len(_CUT))] + _CUT

    def excerpt(self, line: str) -> str:
        """A line that ends in source code, and is shortened wherever it goes."""
        return self.cut(line) if self.terminal else line[:_WIDTH]

    def table(
        self, rows: Sequence[Sequence[str]], lead: str = "", spare: Sequence[str] = ()
    ) -> list[str]:
        """If it is too wide for the terminal, the columns headed `spare` go, in that order."""
        lines = [lead + line for line in aligned(rows)]
        if spare and any(self.cut(line) != line for line in lines):
            kept = [column for column in zip(*rows, strict=True) if column[0].strip() != spare[0]]
            return self.table(list(zip(*kept, strict=True)), lead, spare[1:])
        return [self.cut(line) for line in lines]

    def has_room_for(self, text: str, other_rows: int) -> bool:
        """Whether the text shows at once, beside so many rows of something else."""
        if self.terminal is None:
            return True
        columns = self.terminal.columns
        rows = sum(1 + max(0, len(line) - 1) // columns for line in text.split("\n"))
        return rows + other_rows <= self.terminal.rows
