"""The screen of `trainmon top`: every job in one table, and the chosen one's verdict beneath."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Protocol

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.events import Click

from trainmon.render.jobs import short_command
from trainmon.render.tables import Table
from trainmon.render.top import NO_JOBS, top_table, totals, verdict
from trainmon.schema.look import Look
from trainmon.schema.top import Top, TopRow
from trainmon.tui.grid import Grid
from trainmon.tui.panel import UP_AND_DOWN, News, Sheet
from trainmon.tui.status import hint_line
from trainmon.tui.text import ADVICE, FIGURE, LABEL, WARNING, ends, fitted, labelled, wrapped
from trainmon.tui.themed import ThemedApp
from trainmon.units import duration, percent

Key = tuple[str, int]
"""A job's host and PID."""

_HINTS = (("↑↓", "choose"), ("Enter", "open"), ("?", "help"), ("q", "quit"))
_WAITING = "One that starts will show here. To see an example, quit and run: trainmon demo"
_FIRST_TO_GO = ("Line", "Command", "Slurm", "Left", "Steps/s", "GPUs", "User", "Load")
_LEAST_OF = {"Command": 10, "Line": 16}  # Cells. The rest of these may be cut.
_MOST_PROBLEMS = 3
_HELP = (
    ("Enter", "Open the job, and Esc comes back. Or click its row twice."),
    ("Order", "By the GPUs that a job loses: those it holds, times the cost."),
    ("Cost", "The share of wall time lost. Load is that of its cards now."),
    ("Age", "The time since its look. Jobs take turns, of about 10 s each."),
    ("Verdict", "With a ? it was reached without stacks, and is less sure."),
)


class TopFeed(Protocol):
    latest: Top | None
    failure: Exception | None


class TopLine(Sheet):
    def __init__(self, place: str, table: "JobTable") -> None:
        super().__init__()
        self._place, self._table = place, table

    def rows(self, width: int, height: int) -> list[Content]:
        name = Content.assemble(("trainmon top ", FIGURE), (self._place, LABEL))
        jobs = self._table.jobs
        return [ends(name, Content(f" {totals(jobs)}" if jobs else ""), width)]


class TopKeys(Sheet):
    def rows(self, width: int, height: int) -> list[Content]:
        return [hint_line(_HINTS)]


class JobTable(Sheet, can_focus=True):
    """The choice stays on the first row until the user moves it, and then with its job."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *UP_AND_DOWN,
        ("k", "step(-1)"),
        ("j", "step(1)"),
        ("pageup", "page(-1)"),
        ("pagedown", "page(1)"),
        ("home", "step(-1_000_000)"),
        ("end", "step(1_000_000)"),
        ("enter", "open"),
    ]

    def __init__(self, hosts: bool, chosen: Key | None) -> None:
        super().__init__()
        self.top: Top | None = None
        self._hosts, self._chosen = hosts, chosen
        self._first, self._room = 0, 1

    @property
    def jobs(self) -> list[TopRow]:
        return self.top.jobs if self.top else []

    @property
    def job(self) -> TopRow | None:
        return self.jobs[self._index] if self.jobs else None

    def action_step(self, by: int) -> None:
        if self.jobs:
            job = self.jobs[max(0, min(self._index + by, len(self.jobs) - 1))]
            self._chosen = job.host, job.pid
            self.post_message(News())

    def action_page(self, by: int) -> None:
        self.action_step(by * self._room)

    def action_open(self) -> None:
        if self.job:
            self.app.exit(self.job)

    def on_click(self, event: Click) -> None:
        at = event.get_content_offset(self)
        if at is None or not 0 < at.y <= min(self._room, len(self.jobs) - self._first):
            return
        if by := self._first + at.y - 1 - self._index:
            self.action_step(by)
        else:
            self.action_open()

    def rows(self, width: int, height: int) -> Iterator[Content]:
        problems = list(_problem_lines(self.top.problems if self.top else [], width))
        if self.jobs:
            lines = list(self._job_lines(width, height - len(problems)))
        elif self.top and self.top.complete:
            lines = [*wrapped(NO_JOBS, width, style=FIGURE), *wrapped(_WAITING, width, style=LABEL)]
        else:
            lines = [Content.styled("Looking for jobs…", LABEL)]
        yield from (*lines, *[Content()] * (height - len(lines) - len(problems)), *problems)

    @property
    def _index(self) -> int:
        keys = [(job.host, job.pid) for job in self.jobs]
        return keys.index(self._chosen) if self._chosen in keys else 0

    def _job_lines(self, width: int, height: int) -> Iterator[Content]:
        count, chosen = len(self.jobs), self._index
        overflows = count > height - 1
        self._room = room = max(1, height - 1 - overflows)
        self._first = max(0, chosen - room + 1, min(self._first, chosen, count - room))
        grid = Grid(_fitting_table(self.jobs, self._hosts, width - 2), width - 2)
        yield Content("  ") + grid.header()
        shown = range(count)[self._first :][:room]
        for index in shown:
            line = fitted(Content("▶ " if index == chosen else "  ") + grid.row(index), width)
            colour = _colour(self.jobs[index])
            yield line.stylize(f"reverse {colour}" if index == chosen else colour)
        if overflows:
            yield Content.styled(f"  jobs {shown[0] + 1}-{shown[-1] + 1} of {count}", LABEL)


def _colour(job: TopRow) -> str:
    if job.cost is not None:
        return "$finding"
    return "$healthy" if job.verdict == "healthy" else LABEL


def _problem_lines(problems: Sequence[str], width: int) -> Iterator[Content]:
    for problem in problems[:_MOST_PROBLEMS]:
        yield from wrapped(problem, width, style=WARNING)[:2]
    if more := len(problems[_MOST_PROBLEMS:]):
        yield Content.styled(f"And {more} more, which --format text lists.", WARNING)


def _fitting_table(jobs: Sequence[TopRow], hosts: bool, width: int) -> Table:
    """With the verdicts in words if all fits. Otherwise by name, and with fewer columns."""
    table = top_table(jobs, hosts, titles=True)
    if _least_width(table) > width:
        table = top_table(jobs, hosts, titles=False)
    for name in _FIRST_TO_GO:
        if name in table.header and _least_width(table) > width:
            at = table.header.index(name)
            rows = [row[:at] + row[at + 1 :] for row in table.rows]
            table = Table(table.title, [each for each in table.header if each != name], rows)
    return table


def _least_width(table: Table) -> int:
    widths = [max(map(cell_len, column)) for column in zip(*table.texts, strict=True)]
    named = zip(table.header, widths, strict=True)
    return sum(min(width, _LEAST_OF.get(name, width)) + 2 for name, width in named) - 2


class JobDetail(Sheet):
    """The chosen job's verdict in full, or the help."""

    def __init__(self, table: JobTable) -> None:
        super().__init__()
        self._table = table
        self.helps = False

    def update(self) -> None:
        job = None if self.helps else self._table.job
        self.display = self.helps or job is not None
        self.set_class(bool(job and job.cost is not None), "finding")
        self.set_class(bool(job and job.verdict == "healthy"), "healthy")
        if job and job.seconds_since_look is not None:
            cost = f" · costs {percent(job.cost)}" if job.cost else ""
            line = f" · {job.line}" if job.line else ""
            self.entitle(f"{verdict(job)}{cost}{line}", f"{duration(job.seconds_since_look)} ago")
        else:
            self.entitle("Help" if self.helps else "Not looked at yet")
        self.redraw()

    def rows(self, width: int, height: int) -> list[Content]:
        if self.helps:
            return list(labelled(_HELP, width, 8))
        if (job := self._table.job) is None:
            return []
        lines = [Content.assemble((f"PID {job.pid} ", LABEL), short_command(job.command))]
        lines += wrapped(job.summary or "Enter opens it now.", width, style=FIGURE)
        if job.stacks_problem and job.stacks_problem not in (job.summary or ""):
            lines += wrapped(job.stacks_problem, width, style=WARNING)
        elif job.advice:
            lines += wrapped(job.advice, width, "→ ", ADVICE)
        if len(lines) > height > 0:
            lines[height - 1] = lines[height - 1].truncate(width - 1) + "…"
        return lines


class TopApp(ThemedApp[TopRow]):
    """Returns the job to open, if any. A `notice` is shown at the start."""

    BINDINGS: ClassVar[list[BindingType]] = [
        ("q,ctrl+c", "quit"),
        ("?", "help"),
        ("escape", "close_help"),
        ("t", "switch_theme"),
    ]

    def __init__(
        self,
        feed: TopFeed,
        look: Look,
        place: str,
        hosts: bool = False,
        chosen: Key | None = None,
        notice: str | None = None,
    ) -> None:
        super().__init__(look)
        self._feed, self._notice = feed, notice
        self._table = JobTable(hosts, chosen)
        self._line, self._detail = TopLine(place, self._table), JobDetail(self._table)
        self._is_up = False

    def compose(self) -> ComposeResult:
        yield from (self._line, self._table, self._detail, TopKeys())

    def on_mount(self) -> None:
        self._is_up = True
        self.on_news()
        if self._notice:
            self.notify(self._notice, severity="warning", timeout=10, markup=False)

    def announce(self) -> None:
        """Tells the screen, from any thread, that there is a newer table."""
        if self._is_up:
            self.post_message(News())

    def on_news(self) -> None:
        if self._feed.failure:
            self.exit()
        self._table.top = self._feed.latest
        self._line.redraw()
        self._table.redraw()
        self._detail.update()

    def action_help(self) -> None:
        self._detail.helps = not self._detail.helps
        self._detail.update()

    def action_close_help(self) -> None:
        self._detail.helps = False
        self._detail.update()
