"""The trainer's time as one bar."""

from itertools import accumulate

from textual.content import Content

from trainmon.records.report import Report
from trainmon.report.colours import PHASE_COLOURS
from trainmon.tui.panel import FIGURE, LABEL, Panel
from trainmon.units import percent


class PhaseBar(Panel):
    def show(self, report: Report) -> None:
        self.set_class(report.gpu_idle is not None, "with-gpu")
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        if not report.phases:
            return [Content.styled("The trainer's phases are not known.", LABEL)]
        ranked = sorted(report.phases.items(), key=lambda item: -item[1])
        # Rounding the edges, not the widths, makes the parts fill the bar exactly.
        edges = [0, *(round(width * end) for end in accumulate(report.phases.values()))]
        bar = Content.assemble(
            *(
                (_label(phase, end - start), f"#14171c on {PHASE_COLOURS[phase]}")
                for phase, start, end in zip(report.phases, edges, edges[1:], strict=False)
            )
        )
        legend = Content()
        for phase, share in ranked:
            entry = Content.assemble(
                ("■ ", PHASE_COLOURS[phase]), (f"{phase} ", LABEL), (f"{percent(share)}  ", FIGURE)
            )
            if share > 0.005 and len(legend) + len(entry) - 2 <= width:
                legend += entry
        return [bar, legend.rstrip(), Content.styled(str(report.gpu_idle or ""), LABEL)]


def _label(phase: str, width: int) -> str:
    return (phase if len(phase) < width else "").center(width)
