"""The Log view: the end of the job's output. Its text goes nowhere but to the terminal."""

from collections.abc import Callable
from typing import ClassVar

from rich.cells import chop_cells
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.timer import Timer

from trainmon.schema.log import LogText
from trainmon.schema.report import Report
from trainmon.tui.panel import UP_AND_DOWN, Hint, Sheet, View
from trainmon.tui.text import LABEL, WARNING, wrapped

LogReader = Callable[[], tuple[LogText, ...]]
"""Gives at once what was last read, and asks for more."""
_EVERY = 0.5  # Seconds between looks. A progress bar still seems to move.
_FIRST_READ = 0.08  # Seconds in which a healthy disk has answered the first look.
_ONLY_A_SENTENCE = 4  # Two lines and the border.


class LogView(View):
    """A pane for each of the job's two streams, or one if they go to the same place."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *UP_AND_DOWN,
        ("pageup", "page(-1)"),
        ("pagedown", "page(1)"),
        ("f", "follow"),
    ]
    HINTS: ClassVar[tuple[Hint, ...]] = (("↑↓", "scroll"), ("f", "follow"))

    def __init__(self, read: LogReader) -> None:
        super().__init__()
        self.paused = False
        self._read = read
        self._panes = LogPane(), LogPane()
        self._timer: Timer | None = None

    def compose(self) -> ComposeResult:
        self._panes[1].display = False
        yield from self._panes

    def show(self, report: Report) -> None:
        """It has a clock of its own, as the log goes on after the last report."""

    def on_show(self) -> None:
        self._timer = self._timer or self.set_interval(_EVERY, self._look)
        self.set_timer(_FIRST_READ, self._look)
        self._look()

    def on_hide(self) -> None:
        if self._timer:
            self._timer.stop()
            self._timer = None

    def action_step(self, by: int) -> None:
        for pane in self._panes:
            pane.action_step(by)
            pane.redraw()

    def action_page(self, by: int) -> None:
        for pane in self._panes:
            pane.action_step(by * pane.page)
            pane.redraw()

    def action_follow(self) -> None:
        for pane in self._panes:
            pane.end = None
            pane.redraw()

    def _look(self) -> None:
        if not self.display or (self.paused and any(pane.text.lines for pane in self._panes)):
            return
        texts = self._read()
        self._panes[1].display = len(texts) > 1
        for pane, text in zip(self._panes, texts, strict=False):
            if text != pane.text:
                is_brief = not text.lines and any(each.lines for each in texts)
                pane.text, pane.styles.height = text, _ONLY_A_SENTENCE if is_brief else "1fr"
                pane.redraw()


class LogPane(Sheet):
    def __init__(self) -> None:
        super().__init__()
        self.text = LogText("Output")
        self.end: int | None = None
        """The number of the first line below those in sight. None while it follows."""
        self.page = 1

    def action_step(self, by: int) -> None:
        last = self.text.first + len(self.text.lines)
        end = (last if self.end is None else self.end) + by
        self.end = end if end < last else None

    def rows(self, width: int, height: int) -> list[Content]:
        text, width = self.text, max(2, width)
        problem = wrapped(text.problem or "", width, style=WARNING if text.lines else LABEL)
        problem = problem if text.problem else []
        room = max(1, height - len(problem))
        end = self._end_in_sight(width, room)
        rows: list[str] = []
        start = end
        while start and len(rows) < room:
            start -= 1
            rows = _folded(text.lines[start], width) + rows
        self.page = max(1, end - start - 1)
        below = len(text.lines) - end
        self.entitle(text.title, f"{below:,} more below: press f" if below else "")
        return [*map(Content, rows[-room:]), *problem]

    def _end_in_sight(self, width: int, room: int) -> int:
        """As an index. Scrolling up stops where the first line is at the top."""
        lines = self.text.lines
        if self.end is None:
            return len(lines)
        least = used = 0
        while least < len(lines) and (used := used + len(_folded(lines[least], width))) <= room:
            least += 1
        end = min(len(lines), max(1, least, self.end - self.text.first))
        self.end = self.text.first + end if end < len(lines) else None
        return end


def _folded(line: str, width: int) -> list[str]:
    return chop_cells(line.rstrip(), width) or [""]
