"""The live screen."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from textual.app import ComposeResult
from textual.events import Key
from textual.message import Message

from trainmon.errors import UserError
from trainmon.render.formats import render
from trainmon.render.save import save_here
from trainmon.schema.look import Look
from trainmon.schema.playback import Move, Playback
from trainmon.schema.report import Report
from trainmon.tui.findings import Findings
from trainmon.tui.flame import FlameGraph
from trainmon.tui.help import Help, NativeQuestion
from trainmon.tui.overview import Overview
from trainmon.tui.panel import View
from trainmon.tui.status import JobLine, KeyLine, TabLine
from trainmon.tui.tables import GpuView, StorageView, WorkerView
from trainmon.tui.themed import ThemedApp
from trainmon.tui.threads import Threads
from trainmon.tui.timeline import Timeline
from trainmon.tui.transport import Transport

_SAVE_PATIENCE = 10.0
_TABS = {str(index + 1): index for index in range(8)} | {"d": 1, "r": 5, "g": 7}
_MOVES: dict[str, Move] = {
    " ": "pause",
    "left": "back",
    "right": "forward",
    "shift+left": "far_back",
    ",": "far_back",
    "shift+right": "far_forward",
    ".": "far_forward",
    "home": "start",
    "end": "end",
    "[": "previous_stall",
    "]": "next_stall",
    "-": "slower",
    "+": "faster",
    "=": "faster",
}


class ReportFeed(Protocol):
    failure: Exception | None
    take_native: Callable[[], None] | None
    refresh: Callable[[], None]

    def shown(self) -> tuple[Report | None, Playback | None]: ...

    def move(self, move: Move) -> None: ...


class News(Message):
    """Carries no report, so that none pile up while a stalled terminal blocks the loop."""

    def can_replace(self, message: Message) -> bool:
        return isinstance(message, News)


class TrainmonApp(ThemedApp[None]):
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (150, "wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "short"), (50, "tall")]  # noqa: RUF012

    def __init__(self, feed: ReportFeed, look: Look) -> None:
        super().__init__(look)
        self.saved: list[Path] = []
        self._feed = feed
        self._shown: Report | None = None
        self._tabs: list[View] = [Overview(), Findings(), Timeline(), FlameGraph(), Threads()]
        self._tabs += [WorkerView(), StorageView(), GpuView()]
        self._help, self._question, self._view = Help(), NativeQuestion(), self._tabs[0]
        self._job, self._tab_line = JobLine(), TabLine(self._choose)
        self._transport, self._keys = Transport(), KeyLine(lambda: self._view.hints)
        self._saving: list[threading.Thread] = []
        self._is_up = False

    def compose(self) -> ComposeResult:
        yield from (self._job, self._tab_line)
        for view in (*self._tabs, self._help, self._question):
            view.display = view is self._view
            yield view.add_class("view")
        yield from (self._transport, self._keys)

    def on_mount(self) -> None:
        self._is_up = True
        self.call_after_refresh(self.on_news)

    def announce(self) -> None:
        """Tells the screen, from any thread, that there is a newer report."""
        if self._is_up:
            self.post_message(News())

    def on_news(self) -> None:
        if self._feed.failure:
            self.exit()
        before, (self._shown, playback) = self._shown, self._feed.shown()
        self._transport.playback, self._keys.replaying = playback, playback is not None
        native = self._shown and self._shown.native
        if native and not playback and native != (before and before.native):
            self.notify("The native dump is done: see the GPU view, with g.")
        if isinstance(self._view, Threads) and not playback:
            self._feed.refresh()
        self._draw()

    def on_key(self, event: Key) -> None:
        event.prevent_default()
        key = event.character if event.is_printable and event.character else event.key
        if key == "ctrl+c" or not self._view.press(key):
            self._press(key)
        self._draw(whole=False)

    def finish_saving(self) -> None:
        """For `s` followed at once by `q`."""
        for thread in self._saving:
            thread.join(_SAVE_PATIENCE)

    def _press(self, key: str) -> None:
        current, take_native = self._tab_line.current, self._feed.take_native
        if key in ("q", "ctrl+c"):
            self.exit()
        elif key in _TABS:
            self._choose(_TABS[key])
        elif key in ("tab", "shift+tab") and self._shown:
            self._choose((current + (1 if key == "tab" else -1)) % len(TabLine.names(self._shown)))
        elif key in _MOVES:
            self._feed.move(_MOVES[key])
        elif key == "escape" or (key == "?" and self._view is self._help):
            self._choose(0 if self._view in self._tabs else current)
        elif key == "?" or (key == "n" and take_native):
            self._open(self._help if key == "?" else self._question)
        elif key == "y" and self._view is self._question and take_native:
            take_native()
            self._choose(_TABS["g"])
        elif key == "t":
            self.theme = "light" if self.theme == "dark" else "dark"
        elif key == "c" and self._shown:
            self.copy_to_clipboard(render(self._shown, "md"))
            self.notify("Sent to your terminal's clipboard, as Markdown.")
        elif key == "s" and self._shown:
            # The current folder may be on the very mount that is slow.
            self._saving.append(
                threading.Thread(target=self._save, args=(self._shown,), daemon=True)
            )
            self._saving[-1].start()

    def _choose(self, index: int) -> None:
        self._tab_line.current = index
        self._open(self._tabs[index])

    def _open(self, view: View) -> None:
        if view is not self._view:
            self._view.display, view.display, self._view = False, True, view
            self._draw()
            if isinstance(view, Threads):
                self._feed.refresh()
            # Its keys depend on how much of it fits.
            self.call_after_refresh(self._keys.redraw)

    def _draw(self, whole: bool = True) -> None:
        """The overview has no keys, so a key changes nothing in it."""
        views = [self._view] if whole or self._view is not self._tabs[0] else []
        for each in (self._job, self._tab_line, *views, self._transport, self._keys):
            if self._shown:
                each.show(self._shown)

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
