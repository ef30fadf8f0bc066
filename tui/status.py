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


class JobLine(Panel):
    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        job = report.job
        state = Content.styled(f" last {duration(report.window.seconds)}", LABEL)
        if report.window.job_ended:
            state = Content.assemble(" ", (" JOB ENDED ", f"bold reverse {WARNING}"))
        name = Content.assemble(
            ("trainmon ", FIGURE), (f"{job.host} PID {job.pid} ", LABEL), short_command(job.command)
        )
        return [ends(name, state, width)]


class TabLine(Panel):
    def __init__(self, choose: Callable[[int], None]) -> None:
        super().__init__()
        self.current = 0
        self._choose = choose
        self._ends: list[int] = []

    @staticmethod
    def names(report: Report) -> list[str]:
        members = "Ranks" if report.ranks else "Workers"
        usual = ["Overview", "Findings", "Timeline", "Stacks", "Threads", members, "Storage"]
        return usual + ["GPUs"] * bool(report.gpus)

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        line, self._ends = Content(), []
        for index, name in enumerate(self.names(report)):
            pad = " " * (width >= 96)
            if index == self.current:
                line += Content.styled(f"{pad}{index + 1} {name}{pad}", f"reverse {FIGURE}")
            else:
                line += Content.assemble((f"{pad}{index + 1} ", FIGURE), (name + pad, LABEL))
            line += " "
            self._ends.append(len(line))
        verdict = wording.TITLES[report.verdict] if self.current else ""
        if len(line) + len(verdict) >= width:
            return [line.rstrip()]
        return [
            ends(line, Content.styled(verdict, "$finding" if report.findings else LABEL), width)
        ]

    def on_click(self, event: Click) -> None:
        at = event.get_content_offset(self)
        if at is not None and self._ends and at.x < self._ends[-1]:
            self._choose(sum(end <= at.x for end in self._ends))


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
