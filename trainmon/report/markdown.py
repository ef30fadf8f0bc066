"""The report as Markdown, to paste into a bug report."""

import re
from collections.abc import Iterable, Sequence

from trainmon.records.report import Finding, Report
from trainmon.report import course_wording, gpu_wording, rank_wording, wording
from trainmon.units import percent

_SPECIAL = re.compile(r"[\\`*_\[\]<>|~&#!$@]|(?<=\w):(?=//)")
_HOT_LINES, _RANKS = 8, 16


def escaped(text: str) -> str:
    """Text from the job stays text: no markup, link, image or HTML."""
    return _SPECIAL.sub(lambda found: f"\\{found[0]}", text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[escaped(cell) for cell in row] for row in rows]
    framed = (header, ["---"] * len(header), *lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in framed) if lines else ""


def render_markdown(report: Report) -> str:
    hottest = sorted(report.hot_lines, key=lambda hot: -hot.share)[:_HOT_LINES]
    blocks = [
        f"## {wording.TITLES[report.verdict]}",
        escaped(wording.headline(report)),
        *(_finding(rank, each) for rank, each in enumerate(report.findings, 1)),
        *(
            table(t[0], t[1:])
            for t in (rank_wording.rank_table(report, _RANKS), rank_wording.node_table(report))
            if t
        ),
        _ending(report),
        table(("From", "UTC", "For", "Verdict", "At"), course_wording.timeline(report)),
        table(
            ("Sync point", "Operation", "Time", "Judgement"),
            (
                (str(s.location), s.operation, percent(s.share), gpu_wording.judgement(s))
                for s in report.syncs
            ),
        ),
        table(
            ("Hot line", "In", "Time", "Source"),
            (
                (str(h.location), h.process, percent(h.share), h.location.text or "")
                for h in hottest
            ),
        ),
        table(("Reading", "Value"), wording.facts(report)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _finding(rank: int, finding: Finding) -> str:
    blocks = [f"### {rank}. {wording.TITLES[finding.kind]}: {wording.worth(finding)}"]
    if rank > 1:
        blocks.append(escaped(finding.summary))
    if place := finding.location:
        blocks.append(_code([f"{place.file}:{place.line} in {place.function}", place.text or ""]))
    items = [*map(escaped, finding.evidence), *(f"**Do:** {escaped(a)}" for a in finding.advice)]
    return "\n\n".join([*blocks, "\n".join(f"- {item}" for item in items)])


def _ending(report: Report) -> str:
    if report.ending is None:
        return ""
    stacks = _code(list(course_wording.last_stacks(report.ending)))
    return f"### How it ended\n\n{escaped(report.ending.summary)}\n\n{stacks}".rstrip()


def _code(lines: list[str]) -> str:
    """Indented, since no text can close such a block."""
    return "\n".join(f"    {line}" for line in lines if line)
