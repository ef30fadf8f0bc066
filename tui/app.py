"""The live screen."""

import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import ClassVar, Protocol, get_args

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.message import Message

from trainmon.errors import UserError
from trainmon.records.playback import Move, Playback
from trainmon.records.report import Report
from trainmon.report.charts import ChartName
from trainmon.report.formats import render
from trainmon.report.save import save_here
from trainmon.tui.gauges import Gauge
from trainmon.tui.gpus import gpu_details
from trainmon.tui.overlays import Overlay, help_lines, native_question
from trainmon.tui.panel import Panel
from trainmon.tui.phases import PhaseBar
from trainmon.tui.ranks import RankTable, rank_details
from trainmon.tui.status import GapLine, JobLine, KeyLine
from trainmon.tui.tables import HotLines, WorkerTable
from trainmon.tui.transport import Transport
from trainmon.tui.verdict import VerdictPanel, details

_SAVE_PATIENCE = 10.0
_NATIVE = "Native dump"
_MOVES: dict[Move, str] = {
    "pause": "space",
    "back": "left",
    "forward": "right",
    "far_back": "shift+left,comma",
    "far_forward": "shift+right,full_stop",
    "start": "home",
    "end": "end",
    "previous_stall": "left_square_bracket",
    "next_stall": "right_square_bracket",
    "slower": "minus",
    "faster": "plus,equals_sign",
}


class Feed(Protocol):
    failure: Exception | None
    take_native: Callable[[], None] | None

    def shown(self) -> tuple[Report | None, Playback | None]: ...

    def move(self, move: Move) -> None: ...


class News(Message):
    """Carries no report, so that none pile up while a stalled terminal blocks the loop."""

    def can_replace(self, message: Message) -> bool:
        return isinstance(message, News)


class TrainmonApp(App[None]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "save", priority=True),
        Binding("d", "details", priority=True),
        Binding("g", "gpus", priority=True),
        Binding("r", "ranks", priority=True),
        Binding("n", "ask_native", priority=True),
        Binding("y", "take_native", priority=True),
        *(Binding(keys, f"move('{move}')", priority=True) for move, keys in _MOVES.items()),
        Binding("question_mark", "help", priority=True),
        Binding("q,ctrl+c", "quit", priority=True),
    ]

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.animation_level = "none"
        self.saved: list[Path] = []
        self._feed = feed
        self._shown: Report | None = None
        self._panels: list[Panel] = []
        self._transport, self._keys = Transport(), KeyLine()
        self._saving: list[threading.Thread] = []

    def compose(self) -> ComposeResult:
        yield JobLine()
        yield VerdictPanel()
        yield PhaseBar()
        yield Horizontal(*map(Gauge, get_args(ChartName)), id="gauges")
        yield Horizontal(RankTable(), WorkerTable(), HotLines(), id="tables")
        yield GapLine()
        yield self._transport
        yield self._keys

    def on_mount(self) -> None:
        self._panels = list(self.query(Panel))
        self.on_news()

    def announce(self) -> None:
        """Tells the screen, from any thread, that there is a newer report."""
        if self._panels:
            self.post_message(News())

    def on_news(self) -> None:
        if self._feed.failure:
            self.exit()
        before, (self._shown, playback) = self._shown, self._feed.shown()
        self._transport.playback, self._keys.replaying = playback, playback is not None
        if self._shown:
            if (
                (native := self._shown.native)
                and not playback
                and native != (before and before.native)
            ):
                self.notify("The native dump is done: see g.")
            for panel in self._panels:
                panel.show(self._shown)
        if isinstance(self.screen, Overlay):
            self.screen.redraw()

    def action_help(self) -> None:
        self._toggle("Help", help_lines)

    def action_details(self) -> None:
        self._toggle("Details", lambda width: details(self._shown, width) if self._shown else ())

    def action_gpus(self) -> None:
        self._toggle("GPUs", lambda width: gpu_details(self._shown, width) if self._shown else ())

    def action_ranks(self) -> None:
        self._toggle("Ranks", lambda width: rank_details(self._shown, width) if self._shown else ())

    def action_ask_native(self) -> None:
        if self._feed.take_native:
            self._toggle(_NATIVE, native_question)

    def action_move(self, move: Move) -> None:
        self._feed.move(move)

    def action_take_native(self) -> None:
        if self.screen.name == _NATIVE and self._feed.take_native:
            self._feed.take_native()
            self.action_gpus()

    def _toggle(self, title: str, lines: Callable[[int], Iterable[Content]]) -> None:
        open_title = self.screen.name if isinstance(self.screen, Overlay) else None
        if open_title:
            self.pop_screen()
        if open_title != title:
            self.push_screen(Overlay(title, lines))

    def action_save(self) -> None:
        if self._shown:
            # The current folder may be on the very mount that is slow.
            self._saving.append(
                threading.Thread(target=self._save, args=(self._shown,), daemon=True)
            )
            self._saving[-1].start()

    def finish_saving(self) -> None:
        """For `s` followed at once by `q`."""
        for thread in self._saving:
            thread.join(_SAVE_PATIENCE)

    def _save(self, report: Report) -> None:
        try:
            path, problem = save_here(report.job.pid, render(report, "html"))
        except UserError as error:
            self.notify(str(error), severity="error", markup=False)
            return
        self.saved.append(path)
        if problem:
            self.notify(f"{problem}. Saved {path}", severity="warning", timeout=15, markup=False)
        else:
            self.notify(f"Saved {path.name}", markup=False)
