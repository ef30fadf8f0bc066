"""The live screen."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, Protocol

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.events import Key

from trainmon.errors import UserError
from trainmon.render.formats import render
from trainmon.render.save import save_here
from trainmon.schema.look import Look
from trainmon.schema.playback import Move, Playback
from trainmon.schema.report import Report
from trainmon.tui.findings import Findings
from trainmon.tui.flame import FlameGraph
from trainmon.tui.help import Help, NativeQuestion
from trainmon.tui.log import LogReader, LogView
from trainmon.tui.overview import Overview
from trainmon.tui.panel import Hint, News, View
from trainmon.tui.status import JobLine, KeyLine, TabLine
from trainmon.tui.tables import GpuView, StorageView, WorkerView
from trainmon.tui.themed import ThemedApp
from trainmon.tui.threads import Threads
from trainmon.tui.timeline import Timeline
from trainmon.tui.trail import Trail
from trainmon.tui.transport import Transport
from trainmon.tui.trees import DataView, ModelView

_SAVE_PATIENCE = 10.0
_GPU_TAB = 7


class ReportFeed(Protocol):
    failure: Exception | None
    take_native: Callable[[], None] | None
    refresh: Callable[[], None]

    def shown(self) -> tuple[Report | None, Playback | None]: ...

    def move(self, move: Move) -> None: ...


class TrainmonApp(ThemedApp[None]):
    AUTO_FOCUS = None
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (150, "wide")]  # noqa: RUF012
    # The open view's bindings come before these.
    BINDINGS: ClassVar[list[BindingType]] = [
        ("q,ctrl+c", "quit"),
        ("1", "choose(0)"),
        ("escape", "escape"),
        ("2,d", "choose(1)"),
        ("3", "choose(2)"),
        ("4", "choose(3)"),
        ("5", "choose(4)"),
        ("6,r", "choose(5)"),
        ("7", "choose(6)"),
        ("8,g", "choose(7)"),
        ("9,m", "choose(8)"),
        ("0,p", "choose(9)"),
        ("o", "choose(10)"),
        ("tab", "cycle(1)"),
        ("shift+tab", "cycle(-1)"),
        ("?", "help"),
        ("n", "ask_native"),
        ("t", "switch_theme"),
        ("c", "copy"),
        ("s", "save"),
        ("space", "move('pause')"),
        ("left", "move('back')"),
        ("right", "move('forward')"),
        ("shift+left,comma", "move('far_back')"),
        ("shift+right,.", "move('far_forward')"),
        ("home", "move('start')"),
        ("end", "move('end')"),
        ("[", "move('previous_stall')"),
        ("]", "move('next_stall')"),
        ("-", "move('slower')"),
        ("+,=", "move('faster')"),
    ]

    def __init__(self, feed: ReportFeed, look: Look, log: LogReader = lambda: ()) -> None:
        super().__init__(look)
        self.saved: list[Path] = []
        self.went_back = False
        self._feed, self._goes_back = feed, look.goes_back
        self._shown: Report | None = None
        self._tabs: list[View] = [Overview(), Findings(), Timeline(), FlameGraph(), Threads()]
        self._tabs += [WorkerView(), StorageView(), GpuView(), ModelView(), DataView()]
        self._log_view, self._trail = LogView(log), Trail()
        self._tabs.append(self._log_view)
        self._help, self._question, self._view = Help(), NativeQuestion(), self._tabs[0]
        self._job, self._tab_line = JobLine(), TabLine(self.action_choose)
        self._transport, self._keys = Transport(), KeyLine(self._hints)
        self._saving: list[threading.Thread] = []
        self._is_up = False

    def compose(self) -> ComposeResult:
        yield from (self._job, self._tab_line)
        for view in (*self._tabs, self._help, self._question):
            view.display, view.can_focus = view is self._view, True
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
        before, (report, playback) = self._shown, self._feed.shown()
        self._shown = report and self._trail.extended(report)
        self._log_view.paused = playback is not None and playback.state == "paused"
        self._transport.playback, self._keys.replaying = playback, playback is not None
        native = self._shown and self._shown.native
        if native and not playback and native != (before and before.native):
            self.notify("The native dump is done: see the GPU view, with g.")
        if isinstance(self._view, Threads) and not playback:
            self._feed.refresh()
        self._draw()

    def on_key(self, event: Key) -> None:
        """Runs before the bindings, and in the order of the keys, however fast they come."""
        self.screen.set_focus(self._view, scroll_visible=False)
        if self._view.take_text(event):
            event.prevent_default()
        self.call_next(self._draw, whole=False)

    def finish_saving(self) -> None:
        """For `s` followed at once by `q`."""
        for thread in self._saving:
            thread.join(_SAVE_PATIENCE)

    def action_choose(self, index: int) -> None:
        self._tab_line.current = index
        self._open(self._tabs[index])

    def action_escape(self) -> None:
        """To the overview, and from there to the table of all jobs."""
        if self._escape_leaves:
            self.went_back = True
            self.exit()
        else:
            self.action_choose(0)

    def action_cycle(self, by: int) -> None:
        if self._shown:
            tabs = sorted({*TabLine.names(self._shown), self._tab_line.current})
            self.action_choose(tabs[(tabs.index(self._tab_line.current) + by) % len(tabs)])

    def action_close(self) -> None:
        self.action_choose(self._tab_line.current)

    def action_move(self, move: Move) -> None:
        self._feed.move(move)

    def action_help(self) -> None:
        self._open(self._help)

    def action_ask_native(self) -> None:
        if self._feed.take_native:
            self._open(self._question)

    def action_take_native(self) -> None:
        if self._feed.take_native:
            self._feed.take_native()
            self.action_choose(_GPU_TAB)

    def action_copy(self) -> None:
        if self._shown:
            self.copy_to_clipboard(render(self._shown, "md"))
            self.notify("Sent to your terminal's clipboard, as Markdown.")

    def action_save(self) -> None:
        if self._shown:
            # The current folder may be on the very mount that is slow.
            thread = threading.Thread(target=self._save, args=(self._shown,), daemon=True)
            self._saving.append(thread)
            thread.start()

    @property
    def _escape_leaves(self) -> bool:
        return self._goes_back and self._view is self._tabs[0]

    def _hints(self) -> tuple[Hint, ...]:
        return (("Esc", "all jobs"),) if self._escape_leaves else self._view.hints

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
