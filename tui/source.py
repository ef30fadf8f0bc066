"""The source around a finding's line, with each line's share of time."""

from textual.content import Content

from trainmon.render import wording
from trainmon.schema.detail import ExcerptLine
from trainmon.schema.report import Finding, Report
from trainmon.tui.panel import Panel
from trainmon.tui.text import CODE, FIGURE, LABEL


class SourcePanel(Panel):
    def show(self, report: Report) -> None:
        self.set_class(not (report.findings and report.findings[0].source), "empty")
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        for first in report.findings[:1]:
            if first.source:
                self.entitle(str(first.location), wording.SHARES_OF[first.source.of])
                return source_lines(first, height)
        return []


def source_lines(finding: Finding, most: int | None = None) -> list[Content]:
    if (place := finding.location) is None:
        return []
    if finding.source is None or most == 1:
        return [Content.assemble((f"{place}  ", LABEL), (place.text or place.function, CODE))]
    return excerpt_lines(finding.source.lines, place.line, most)


def excerpt_lines(source: list[ExcerptLine], named: int, most: int | None) -> list[Content]:
    lines = wording.excerpt(source, named, most)
    digits = max((len(str(number)) for number, _, _ in lines), default=0)
    return [
        Content.assemble(
            (f"{share:>4} ", FIGURE),
            (f"{'▶' if number == named else ' '} ", "$finding"),
            (f"{number:>{digits}}  ", LABEL),
            (text, f"bold {CODE}" if number == named else "" if share else LABEL),
        )
        for number, text, share in lines
    ]
