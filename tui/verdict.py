"""The verdict, what to do about it, and the evidence."""

from textual.content import Content

from trainmon.render import wording
from trainmon.schema.report import Report
from trainmon.tui.panel import Panel
from trainmon.tui.source import source_lines
from trainmon.tui.text import ADVICE, FIGURE, LABEL, wrapped

_EXCERPT = 5


class VerdictPanel(Panel):
    def show(self, report: Report) -> None:
        self.set_class(bool(report.findings), "finding")
        self.set_class(report.verdict == "healthy", "healthy")
        title = wording.TITLES[report.verdict]
        if report.findings:
            title += f" · {wording.worth(report.findings[0])}"
        others = ", ".join(wording.TITLES[each.kind] for each in report.findings[1:])
        more = "opportunities: press 2" * bool(report.opportunities)
        self.entitle(title, f"also: {others}" if others else more)
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        lines = wrapped(wording.headline(report), width, style=FIGURE)
        if not report.findings:
            return lines + [
                Content.styled(f"Try: {wording.action(each)}", ADVICE)
                for each in report.opportunities
            ]
        first, *others = report.findings
        shows_source = not (first.source and self.screen.has_class("wide"))
        source = source_lines(first, width, 1) if shows_source else []
        if source[1:] and first.advice and len(lines) + len(source) >= height:
            source = [source[0].truncate(width - 1) + "…"]  # Its end would push out the advice.
        room = height - len(lines) - len(source)
        advice = wording.advice(first, prices=False)
        items = [wrapped(each, width, "→ ", ADVICE) for each in advice]
        items += (wrapped(each, width, "· ") for each in first.evidence)
        # A straggler's sentence already holds its own cause.
        others = [f for f in others if first.kind != "straggler" or f.rank != first.rank]
        items += (wrapped(each.summary, width, "Also: ", LABEL) for each in others)
        # Whole items while they fit, and at least the start of the first advice.
        rest: list[Content] = []
        for item in items:
            if len(rest) + len(item) <= room:
                rest += item
            elif first.advice and item is items[0]:
                rest.append(Content.styled(f"→ {advice[0]}", ADVICE))
        spare = room - len(rest)
        if source and spare >= 2:
            source = source_lines(first, width, min(_EXCERPT, len(source) + spare))
        return lines + source + rest
