"""Lets the user choose one of the host's training jobs."""

import threading
from collections.abc import Callable, Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.events import Click

from trainmon.render.jobs import NO_JOBS, job_table
from trainmon.schema.jobs import JobRow
from trainmon.schema.look import Look
from trainmon.tui.grid import Grid
from trainmon.tui.panel import UP_AND_DOWN, Sheet
from trainmon.tui.status import hint_line
from trainmon.tui.text import BLANK, FIGURE, LABEL, fitted, wrapped
from trainmon.tui.themed import ThemedApp

_LOOK_AGAIN = 2.0
_HINTS = (("↑↓", "choose"), ("Enter", "attach"), ("q", "quit"))
_WAITING = "One that starts will show here. To see an example, quit and run: trainmon demo"


class JobSheet(Sheet, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [*UP_AND_DOWN, ("enter", "attach")]

    def __init__(self, jobs: list[JobRow]) -> None:
        super().__init__()
        self.jobs = jobs
        self.chosen = jobs[0].pid if jobs else None
        self._top = 0

    def update(self, jobs: list[JobRow]) -> None:
        """No job changes its place under the user's finger."""
        places = {job.pid: index for index, job in enumerate(self.jobs)}
        self.jobs = sorted(jobs, key=lambda job: places.get(job.pid, len(places)))
        self._choose(self._index)

    def action_step(self, by: int) -> None:
        self._choose(self._index + by)

    def action_attach(self) -> None:
        if self.chosen:
            self.app.exit(self.chosen)

    def on_click(self, event: Click) -> None:
        if (at := event.get_content_offset(self)) is not None and at.y:
            for job in self.jobs[self._top + at.y - 1 :][:1]:
                self.app.exit(job.pid)

    def rows(self, width: int, height: int) -> Iterator[Content]:
        self.entitle("Which job?")
        room = max(1, height - 3)
        self._top = max(0, self._index - room + 1)
        lines = [*wrapped(NO_JOBS, width, style=FIGURE), *wrapped(_WAITING, width, style=LABEL)]
        if self.jobs:
            grid = Grid(job_table(self.jobs), width - 2)
            lines = [Content("  ") + grid.header()]
            for index in range(len(self.jobs))[self._top :][:room]:
                line = fitted(
                    Content("▶ " if index == self._index else "  ") + grid.row(index), width
                )
                lines.append(line.stylize("reverse $finding") if index == self._index else line)
        yield from (*lines, *[BLANK] * (height - 1 - len(lines)), hint_line(_HINTS))

    @property
    def _index(self) -> int:
        return next((index for index, job in enumerate(self.jobs) if job.pid == self.chosen), 0)

    def _choose(self, index: int) -> None:
        self.chosen = self.jobs[max(0, min(index, len(self.jobs) - 1))].pid if self.jobs else None
        self.redraw()


class Picker(ThemedApp[int | None]):
    BINDINGS: ClassVar[list[BindingType]] = [("q,escape,ctrl+c", "quit")]

    def __init__(self, find: Callable[[], list[JobRow]], look: Look) -> None:
        super().__init__(look)
        self._find, self._sheet = find, JobSheet(find())
        self._closed_down = threading.Event()

    def compose(self) -> ComposeResult:
        yield self._sheet

    def on_mount(self) -> None:
        threading.Thread(target=self._keep_looking, daemon=True).start()

    def on_unmount(self) -> None:
        self._closed_down.set()

    def _keep_looking(self) -> None:
        while not self._closed_down.wait(_LOOK_AGAIN):
            self.call_later(self._sheet.update, self._find())
