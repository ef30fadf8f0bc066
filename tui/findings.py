"""Every finding in full, and then the facts about the job."""

from collections.abc import Iterator

from textual.content import Content
from textual.events import Click

from trainmon.render import timeline_wording, wording
from trainmon.render.breakdown import breakdown
from trainmon.schema.report import Finding, Kind, Report
from trainmon.tui.breakdown import breakdown_lines
from trainmon.tui.panel import Hint, Scrolling
from trainmon.tui.source import source_lines
from trainmon.tui.text import ADVICE, BLANK, FIGURE, LABEL, beside, labelled, wrapped
from trainmon.tui.trees import opportunity_lines

_TWO_COLUMNS, _FEWEST_SOURCE_LINES = 150, 5


class Findings(Scrolling):
    def __init__(self) -> None:
        super().__init__()
        self._chosen: Kind | None = None
        """By kind, as their order may change. At first it is whichever leads."""
        self._on_the_job = False

    @property
    def hints(self) -> tuple[Hint, ...]:
        choosing = (("↑↓", "choose"),) if self._kinds else ()
        return (*choosing, *((("PgDn", "more"),) if self.scroller.where else ()))

    def action_step(self, by: int) -> None:
        if self._kinds:
            self._choose(self._index + by)
        else:
            super().action_step(by)

    def on_click(self, event: Click) -> None:
        if (at := event.get_content_offset(self)) is not None and at.y <= len(self._kinds):
            self._choose(at.y)
            self.redraw()

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        entries = [f"{wording.TITLES[f.kind]} · {wording.worth(f)}" for f in report.findings]
        menu = [
            Content.styled(f"▶ {entry} ", "reverse $finding")
            if n == self._index
            else Content(f"  {entry}")
            for n, entry in enumerate([*entries, "About the job"] if entries else [])
        ]
        menu += [Content.styled("─" * width, "$line")] * bool(menu)
        room = max(1, height - len(menu))
        if self._index < len(entries):
            body = _in_full(report.findings[self._index], width, room)
        else:
            body = list(_about_the_job(report, width))
        part = self.scroller.part(len(body), room)
        self.entitle("Findings" if entries else "No findings", self.scroller.where)
        return menu + body[part]

    @property
    def _kinds(self) -> list[Kind]:
        return [each.kind for each in self.report.findings] if self.report else []

    @property
    def _index(self) -> int:
        if self._on_the_job:
            return len(self._kinds)
        return self._kinds.index(self._chosen) if self._chosen in self._kinds else 0

    def _choose(self, index: int) -> None:
        self._on_the_job, self.scroller.top = index >= len(self._kinds), 0
        self._chosen = None if self._on_the_job else self._kinds[max(0, index)]


def _in_full(finding: Finding, width: int, height: int) -> list[Content]:
    room = width // 2 - 3 if width >= _TWO_COLUMNS and finding.source else width
    summary = [*wrapped(finding.summary, room, style=FIGURE), BLANK]
    rest = [Content.styled("What to do", LABEL)] * bool(finding.advice)
    rest += (line for each in wording.advice(finding) for line in wrapped(each, room, "→ ", ADVICE))
    rest += [BLANK, Content.styled("Evidence", LABEL)] * bool(finding.evidence)
    rest += (line for each in finding.evidence for line in wrapped(each, room, "· "))
    if (place := finding.location) is None:
        return summary + rest
    shares = f", with the {wording.SHARES_OF[finding.source.of]}" if finding.source else ""
    heading = wrapped(f"{place.file}{shares}", room, style=LABEL)
    if room < width:
        return beside(summary + rest, room, heading + source_lines(finding, room))
    left = max(_FEWEST_SOURCE_LINES, height - len(summary + heading + rest) - 1)
    return [*summary, *heading, *source_lines(finding, room, left), BLANK, *rest]


def _about_the_job(report: Report, width: int) -> Iterator[Content]:
    if not report.findings:
        yield from (*wrapped(wording.headline(report), width, style=FIGURE), BLANK)
    if (shown := breakdown(report)).rows:
        yield from (
            Content.styled(shown.table.title, FIGURE),
            *breakdown_lines(shown, width),
            BLANK,
        )
    yield from opportunity_lines(report, width)
    if report.ending:
        yield from wrapped(report.ending.summary, width, style=FIGURE)
        yield from map(Content, (*timeline_wording.last_stacks(report.ending), ""))
    yield from labelled(wording.facts(report) + wording.system(report), width)
