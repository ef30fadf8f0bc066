"""The widgets that every view is made of."""

from collections.abc import Iterable
from typing import ClassVar

from rich.segment import Segment
from textual.binding import BindingType
from textual.content import Content
from textual.events import Key, MouseScrollDown, MouseScrollUp
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from trainmon.schema.report import Report

Hint = tuple[str, str]
"""A key, and what it does."""
UP_AND_DOWN: list[BindingType] = [("up", "step(-1)"), ("down", "step(1)")]


class News(Message):
    """Carries no report, so that none pile up while a stalled terminal blocks the loop."""

    def can_replace(self, message: Message) -> bool:
        return isinstance(message, News)


class View(Widget):
    ALLOW_SELECT = False
    HINTS: ClassVar[tuple[Hint, ...]] = ()

    @property
    def hints(self) -> tuple[Hint, ...]:
        return self.HINTS

    def show(self, report: Report) -> None:
        raise NotImplementedError

    def take_text(self, key: Key) -> bool:
        """Whether the key went into something that is being typed, and so is no command."""
        return False


class Sheet(View):
    """Sends only the lines that changed to the terminal, which may be far away."""

    _titles: tuple[str, str] = ("", "")
    _drawn_for: Size | None = None

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[Content] = []
        self._strips: dict[int, Strip] = {}

    def rows(self, width: int, height: int) -> Iterable[Content]:
        raise NotImplementedError

    def entitle(self, title: str, subtitle: str = "") -> None:
        if (title, subtitle) != self._titles:
            self._titles = title, subtitle
            self.border_title = Content(title)
            self.border_subtitle = Content(subtitle) if subtitle else None

    def redraw(self) -> None:
        if self._drawn_for != self.size or not self.size:
            self._drawn_for = None
            self.refresh()
        elif changed := self._lay_out():
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_for != self.size:
            self._rows, self._strips = [], {}
            self._lay_out()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if y not in self._strips:
            base, width = self.visual_style, self.size.width
            row = self._rows[y].truncate(width, ellipsis=True, pad=True)
            pieces = row.render(base, end="", parse_style=self.app.stylesheet.parse_style)
            self._strips[y] = Strip([Segment(text, style.rich_style) for text, style in pieces])
        return self._strips[y]

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._drawn_for = None

    def action_step(self, by: int) -> None:
        """What the wheel and the arrows do: -1 is up, and 1 down."""

    def on_mouse_scroll_down(self, _: MouseScrollDown) -> None:
        self.action_step(1)
        self.redraw()

    def on_mouse_scroll_up(self, _: MouseScrollUp) -> None:
        self.action_step(-1)
        self.redraw()

    def _lay_out(self) -> list[int]:
        before, self._drawn_for = self._rows, self.size
        rows = [*self.rows(*self.size), *[Content()] * self.size.height]
        self._rows = rows[: self.size.height]
        changed = [y for y, old in enumerate(before) if not old.is_same(self._rows[y])]
        for y in changed:
            self._strips.pop(y, None)
        return changed


class Panel(Sheet):
    """Draws the latest report."""

    report: Report | None = None

    def show(self, report: Report) -> None:
        self.report = report
        self.redraw()

    def rows(self, width: int, height: int) -> Iterable[Content]:
        return self.lines(self.report, width, height) if self.report else ()

    def lines(self, report: Report, width: int, height: int) -> Iterable[Content]:
        raise NotImplementedError


class Scroller:
    """Which part of many lines is in sight."""

    def __init__(self) -> None:
        self.top = 0
        self.where = ""
        """For the border, if some are out of sight."""
        self._page = 1

    def scroll(self, lines: int = 0, pages: int = 0) -> None:
        self.top = max(0, self.top + lines + pages * self._page)

    def part(self, count: int, height: int) -> slice:
        self._page, self.top = max(1, height - 1), max(0, min(self.top, count - height))
        end = min(count, self.top + height)
        self.where = f"lines {self.top + 1}-{end} of {count}" if count > height else ""
        return slice(self.top, end)


class Scrolling(Panel):
    BINDINGS: ClassVar[list[BindingType]] = [
        *UP_AND_DOWN,
        ("pageup", "page(-1)"),
        ("pagedown", "page(1)"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.scroller = Scroller()

    def action_step(self, by: int) -> None:
        self.scroller.scroll(lines=by)

    def action_page(self, by: int) -> None:
        self.scroller.scroll(pages=by)


class Page(Scrolling):
    """Text under a title."""

    HINTS: ClassVar[tuple[Hint, ...]] = (("↑↓", "scroll"),)
    TITLE = ""

    def lines(self, report: Report, width: int, height: int) -> Iterable[Content]:
        lines = list(self.all_lines(report, width))
        part = self.scroller.part(len(lines), height)
        self.entitle(self.TITLE, self.scroller.where)
        return lines[part]

    def all_lines(self, report: Report, width: int) -> Iterable[Content]:
        raise NotImplementedError
