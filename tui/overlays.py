"""The help and the details, shown over the overview."""

from collections.abc import Callable, Iterable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from trainmon.report.gpu_wording import NATIVE_WARNING
from trainmon.tui.panel import FIGURE
from trainmon.tui.verdict import wrapped

_HELP = (
    ("s", "Save an HTML report in the current folder."),
    ("d", "Show every finding in full, and what could not be read."),
    ("g", "Show the GPUs in full, and the sync points."),
    ("r", "Show every rank and node. A * marks the odd one."),
    ("n", "Take one native dump, to confirm a sync. It asks first, as that pauses the job."),
    ("space", "Pause the screen, or go on. Watching goes on meanwhile."),
    ("← →", "Go 10 s back or forward in time. With Shift, or , and . for 5 min."),
    ("[ ]", "Jump to the previous or the next stall."),
    ("- +", "Play slower or faster."),
    ("Home End", "Go to the start, or to the end and the live view."),
    ("?", "Show or close this help."),
    ("q", "Quit. The job runs on."),
    ("", ""),
    ("Verdict", "The costliest cause that the samples support, over the time shown top right."),
    ("Cost", "The share of wall time lost. The gain is the speed-up that a fix should bring."),
    ("Bar", "Where the training thread's time goes."),
    ("Charts", "One dot column a reading, newest at the right, on the scale in the border."),
    ("Queued", "Ready to run but waiting for a core."),
    ("Hot lines", "Your own lines, by the share of the trainer's or a worker's time."),
    ("-", "Not known, which is not the same as 0."),
)


def help_lines(width: int) -> Iterable[Content]:
    for term, meaning in _HELP:
        for line in wrapped(meaning, width, f"{term:<11}"):
            yield line.stylize(FIGURE, 0, 11)


def native_question(width: int) -> Iterable[Content]:
    yield from wrapped(NATIVE_WARNING, width, style=FIGURE)
    yield Content()
    yield from wrapped("Press y to take it, or Esc to leave the job alone.", width)


class Overlay(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def __init__(self, title: str, lines: Callable[[int], Iterable[Content]]) -> None:
        super().__init__(name=title)
        self._lines = lines

    def compose(self) -> ComposeResult:
        with VerticalScroll() as box:
            box.border_title, box.border_subtitle = self.name, "arrows scroll, Esc closes"
            yield Static()

    def on_mount(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        frame = 5  # border, padding and scrollbar
        for text in self.query(Static):
            text.update(Content("\n").join(self._lines(self.app.size.width - frame)))
