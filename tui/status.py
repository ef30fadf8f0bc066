"""The lines above and below the views."""

from collections.abc import Callable, Sequence

from textual.content import Content
from textual.events import Click

from trainmon.render import wording
from trainmon.render.jobs import short_command
from trainmon.schema.report import Report
from trainmon.tui.panel import Hint, Panel
from trainmon.tui.text import FIGURE, LABEL, WARNING, ends
from trainmon.units import duration

_REPLAYING = (("space", "pause"), ("←→", "seek"), ("[]", "stalls"), ("+-", "speed"))
_SHARING = (("s", "save"), ("c", "copy"))
_ALWAYS = (("?", "help"), ("q", "quit"))
_KEYS = "1234567890o"  # Of the views, by their place.
_ROOM_TO_PAD = 130
_SHORTER = {
    "Storage": "I/O",
    "Timeline": "Time",
    "Threads": "Thr",
    "Workers": "Procs",
    "Overview": "Top",
    "Findings": "Why",
}
"""Taken in this order, until the line fits."""


class JobLine(Panel):
    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        job = report.job
        state = Content.styled(f" last {duration(report.window.seconds)}", LABEL)
        if report.window.job_ended:
            reason = report.ending and report.ending.slurm_state
            ended = f" JOB ENDED: {reason} " if reason else " JOB ENDED "
            state = Content.assemble(" ", (ended, f"bold reverse {WARNING}"))
        place = f"job {job.slurm_job} " * bool(job.slurm_job) + f"{job.host} PID {job.pid} "
        name = Content.assemble(("trainmon ", FIGURE), (place, LABEL), short_command(job.command))
        return [ends(name, state, width)]


class TabLine(Panel):
    def __init__(self, choose: Callable[[int], None]) -> None:
        super().__init__()
        self.current = 0
        self._choose = choose
        self._ends: dict[int, int] = {}

    @staticmethod
    def names(report: Report) -> dict[int, str]:
        """By the place of their view, which is fixed, as its key is."""
        members = "Ranks" if report.ranks else "Workers"
        names = ["Overview", "Findings", "Timeline", "Stacks", "Threads", members, "Storage"]
        names += ["GPUs" * bool(report.gpus), "Model", "Data", "Log"]
        return {index: name for index, name in enumerate(names) if name}

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        line, self._ends = Content(), {}
        names, pad = self.names(report), " " * (width >= _ROOM_TO_PAD)
        for long, short in _SHORTER.items():
            if sum(len(name) + 3 for name in names.values()) - 1 > width:
                names = {index: short if name == long else name for index, name in names.items()}
        for index, name in names.items():
            key = f"{pad}{_KEYS[index]} "
            if index == self.current:
                line += Content.styled(key + name + pad, f"reverse {FIGURE}")
            else:
                line += Content.assemble((key, FIGURE), (name + pad, LABEL))
            line += " "
            self._ends[index] = len(line)
        verdict = wording.TITLES[report.verdict] if self.current else ""
        if len(line) + len(verdict) >= width:
            return [line.rstrip()]
        return [
            ends(line, Content.styled(verdict, "$finding" if report.findings else LABEL), width)
        ]

    def on_click(self, event: Click) -> None:
        at = event.get_content_offset(self)
        if at is not None and (beyond := [i for i, end in self._ends.items() if at.x < end]):
            self._choose(beyond[0])


class KeyLine(Panel):
    def __init__(self, own: Callable[[], Sequence[Hint]]) -> None:
        super().__init__()
        self.replaying = False
        self._own = own

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        own = self._own()
        arrows_taken = any("←" in key for key, _ in own)
        time = tuple(each for each in _REPLAYING if not (arrows_taken and "←" in each[0]))
        shown = [*own, *(time + _SHARING if self.replaying else _SHARING + time[:1])]
        while shown and hint_line([*shown, *_ALWAYS]).cell_length > width:
            shown.pop()
        keys, cost = hint_line([*shown, *_ALWAYS]), wording.own_cost(report)
        fits = keys.cell_length + len(cost) + 2 <= width
        return [ends(keys, Content.styled(cost * fits, LABEL), width)]


def hint_line(hints: Sequence[Hint]) -> Content:
    return Content("  ").join(
        Content.assemble((key, FIGURE), (f" {action}", LABEL)) for key, action in hints
    )
