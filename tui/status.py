"""The lines above and below the panels."""

import re

from textual.content import Content

from trainmon.records.report import Report
from trainmon.report import wording
from trainmon.tui.panel import FIGURE, LABEL, WARNING, Panel
from trainmon.units import duration, percent

_SHOWING = (("s", "save"), ("d", "details"))
_GPU = (("g", "GPU"),)
_RANKS = (("r", "ranks"),)
_REPLAYING = (("space", "pause"), ("←→", "seek"), ("[]", "stalls"), ("+-", "speed"))
_ALWAYS = (("?", "help"), ("q", "quit"))


class JobLine(Panel):
    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        job = report.job
        state = Content.styled(f" last {duration(report.window.seconds)}", LABEL)
        if report.window.job_ended:
            state = Content.assemble(" ", (" JOB ENDED ", f"bold #14171c on {WARNING}"))
        # The folders of the interpreter and the script would crowd out the rest.
        command = re.sub(r"(?<!\S)/\S*/(?=python\S*|\S+\.py\b)", "", job.command)
        name = Content.assemble(
            ("trainmon ", FIGURE), (f"{job.host} PID {job.pid} ", LABEL), command
        )
        return [name.truncate(max(0, width - state.cell_length), ellipsis=True, pad=True) + state]


class GapLine(Panel):
    def show(self, report: Report) -> None:
        self.display = bool(wording.gaps(report))
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        return [Content.styled("  ".join(wording.gaps(report)), WARNING)]


class KeyLine(Panel):
    replaying = False

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        middle = _REPLAYING if self.replaying else (*(_GPU if report.gpus else ()), _REPLAYING[0])
        shown = (*_SHOWING, *(_RANKS if report.ranks else ()), *middle, *_ALWAYS)
        keys = Content("  ").join(
            Content.assemble((key, FIGURE), (f" {action}", LABEL)) for key, action in shown
        )
        cost = f"own cost {percent(report.window.own_cpu)} of a core"
        room = width - keys.cell_length
        return [keys + Content.styled(cost.rjust(room) if len(cost) < room else "", LABEL)]
