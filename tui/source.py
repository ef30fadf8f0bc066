"""The source around a finding's line, with each line's share of time."""

from rich.cells import chop_cells
from textual.content import Content

from trainmon.render import wording
from trainmon.schema.detail import ExcerptLine
from trainmon.schema.report import Finding, Report
from trainmon.tui.panel import Panel
from trainmon.tui.text import CODE, FIGURE, LABEL

_MOST_FOLDS = 3  # Lines for the blamed one. Generated code would fill the panel.


class SourcePanel(Panel):
    def show(self, report: Report) -> None:
        self.set_class(not (report.findings and report.findings[0].source), "empty")
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        for first in report.findings[:1]:
            if first.source:
                self.entitle(str(first.location), wording.SHARES_OF[first.source.of])
                return source_lines(first, width, height)
        return []


def source_lines(finding: Finding, width: int, most: int | None = None) -> list[Content]:
    """The blamed line is folded where it is too long, at the cost of the lines around it."""
    if (place := finding.location) is None:
        return []
    if finding.source is None or most == 1:
        return _folded(Content.styled(f"{place}  ", LABEL), place.text or place.function, width, 2)
    lines = excerpt_lines(finding.source.lines, place.line, most, width)
    if most and len(lines) > most:
        return excerpt_lines(finding.source.lines, place.line, max(1, 2 * most - len(lines)), width)
    return lines


def excerpt_lines(
    source: list[ExcerptLine], named: int, most: int | None, width: int
) -> list[Content]:
    excerpt, lines = wording.excerpt(source, named, most), []
    digits = max((len(str(number)) for number, _, _ in excerpt), default=0)
    for number, text, share in excerpt:
        lead = Content.assemble(
            (f"{share:>4} ", FIGURE),
            (f"{'▶' if number == named else ' '} ", "$finding"),
            (f"{number:>{digits}}  ", LABEL),
        )
        if number == named:
            lines += _folded(lead, text, width, len(lead) + 2, f"bold {CODE}")
        else:
            lines.append(lead + Content.styled(text, "" if share else LABEL))
    return lines


def _folded(lead: Content, text: str, width: int, indent: int, style: str = CODE) -> list[Content]:
    """At the edge, and not between words, since code has long ones."""
    lines = [lead + Content.styled(text, style)]
    while lines[-1].cell_length > width > indent and len(lines) < _MOST_FOLDS:
        last = lines.pop()
        fits = len(chop_cells(last.plain, width)[0])
        lines += (last[:fits], last[fits:].pad_left(indent))
    return lines
