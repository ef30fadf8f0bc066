"""The verdict, and the findings behind it."""

from collections.abc import Iterator

from textual.content import Content

from trainmon.records.report import Finding, Report
from trainmon.report import course_wording, wording
from trainmon.tui.panel import ADVICE, CODE, FIGURE, LABEL, Panel


class VerdictPanel(Panel):
    def show(self, report: Report) -> None:
        self.set_classes("finding" if report.findings else report.verdict)
        title = wording.TITLES[report.verdict]
        if report.findings:
            title += f" · {wording.worth(report.findings[0])}"
        others = ", ".join(wording.TITLES[each.kind] for each in report.findings[1:])
        self.border_title = Content(title)
        self.border_subtitle = Content(f"also: {others}") if others else None
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        lines = wrapped(wording.headline(report), width, style=FIGURE)
        if not report.findings:
            return lines
        first = report.findings[0]
        lines += source_line(first)
        advice = [wrapped(each, width, "→ ", ADVICE) for each in first.advice]
        evidence = [wrapped(each, width, "· ") for each in first.evidence]
        # Whole items while they fit, and at least the start of the first advice.
        for item in advice + evidence:
            if len(lines) + len(item) <= height:
                lines += item
            elif item is advice[0]:
                lines.append(Content.styled(f"→ {first.advice[0]}", ADVICE))
        return lines


def wrapped(text: str, width: int, lead: str = "", style: str = "") -> list[Content]:
    rows = Content(text).wrap(max(1, width - len(lead)))
    leads = [lead, *[" " * len(lead)] * len(rows)]
    return [
        Content.styled(a + row.plain.rstrip(), style) for a, row in zip(leads, rows, strict=False)
    ]


def source_line(finding: Finding) -> list[Content]:
    if (location := finding.location) is None:
        return []
    return [Content.assemble((f"{location}  ", LABEL), (location.text or location.function, CODE))]


def details(report: Report, width: int) -> Iterator[Content]:
    """Everything that the overview has no room for."""
    if not report.findings:
        yield from wrapped(wording.headline(report), width, style=FIGURE)
        yield Content()
    for rank, finding in enumerate(report.findings, 1):
        title = f"{rank}. {wording.TITLES[finding.kind]}"
        yield Content.assemble((title, FIGURE), (f"  {wording.worth(finding)}", LABEL))
        yield from wrapped(finding.summary, width)
        if location := finding.location:
            yield from wrapped(f"{location.file}:{location.line}", width, style=LABEL)
            yield from wrapped(location.text or location.function, width, "  ", CODE)
        for each in finding.evidence:
            yield from wrapped(each, width, "· ")
        for each in finding.advice:
            yield from wrapped(each, width, "→ ", ADVICE)
        yield Content()
    if report.ending:
        yield from wrapped(report.ending.summary, width, style=FIGURE)
        for line in (*course_wording.last_stacks(report.ending), ""):
            yield Content(line).truncate(width, ellipsis=True)
    yield from labelled(wording.facts(report), width)


def labelled(facts: list[tuple[str, str]], width: int) -> Iterator[Content]:
    for name, value in facts:
        for line in wrapped(value, width, f"{name:<10}"):
            yield line.stylize(LABEL, 0, 10)
