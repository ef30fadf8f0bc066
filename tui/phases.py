"""The trainer's time as one bar."""

from itertools import accumulate

from textual.content import Content

from trainmon.schema.report import Report
from trainmon.tui.panel import Panel
from trainmon.tui.text import FIGURE, LABEL
from trainmon.units import percent


class PhaseBar(Panel):
    def show(self, report: Report) -> None:
        self.display = bool(report.phases)
        self.set_class(report.gpu_idle is not None, "with-gpu")
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        phases = report.phases or {}
        # Rounding the edges, not the widths, makes the parts fill the bar exactly.
        edges = [0, *(round(width * end) for end in accumulate(phases.values()))]
        bar = Content.assemble(
            *(
                (_label(phase, end - start), f"reverse ${phase}")
                for phase, start, end in zip(phases, edges, edges[1:], strict=False)
            )
        )
        legend = Content.styled("Time goes to  ", LABEL)
        for phase, share in sorted(phases.items(), key=lambda item: -item[1]):
            entry = Content.assemble(
                ("■ ", f"${phase}"), (f"{phase} ", LABEL), (f"{percent(share)}  ", FIGURE)
            )
            if share > 0.005 and len(legend) + len(entry) - 2 <= width:
                legend += entry
        return [bar, legend.rstrip(), Content.styled(str(report.gpu_idle or ""), LABEL)]


def _label(phase: str, width: int) -> str:
    return ("▏" + (phase if len(phase) < width else "").center(width - 1))[:width]
