"""The line that shows where in a recording the screen stands."""

from textual.content import Content

from trainmon.schema.playback import Playback
from trainmon.schema.report import Report
from trainmon.tui.panel import Panel
from trainmon.tui.text import FIGURE, LABEL, WARNING
from trainmon.units import local_time, offset

_STATES = {"playing": "PLAYING", "paused": "PAUSED", "end": "AT THE END"}


class Transport(Panel):
    playback: Playback | None = None

    def show(self, report: Report) -> None:
        self.display = self.playback is not None
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        if (at := self.playback) is None:
            return []
        left = Content.assemble(
            (f" {_STATES[at.state]} ", f"bold reverse {WARNING}"),
            (f" {at.label} " if at.label else "", f"bold {WARNING}"),
            (f" {offset(at.position)}", FIGURE),
            (f" of {offset(at.length)} ", LABEL),
        )
        clock = local_time(report.window.end, date=False)
        right = Content.styled(
            f" {at.notice or clock}  {at.speed:g}x", WARNING if at.notice else LABEL
        )
        room = max(0, width - left.cell_length - right.cell_length)
        done = round(room * at.position / at.length) if at.length else room
        return [
            left + Content.assemble(("━" * done, WARNING), ("─" * (room - done), LABEL)) + right
        ]
