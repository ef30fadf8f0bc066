"""The report as Markdown, to paste into a bug report."""

import re
from collections.abc import Iterable, Sequence

from trainmon.render import inside, rank_wording, tables, timeline_wording, wording
from trainmon.render.breakdown import breakdown, with_bars
from trainmon.render.layout import aligned
from trainmon.schema.report import Finding, Report

_SPECIAL = re.compile(r"[\\`*_\[\]<>|~&#!$@]|(?<=\w):(?=//)")
_HOT_LINES, _RANKS, _SOURCE_LINES, _MODULES = 8, 16, 5, 20
_BAR = 10  # A mark for each tenth.


def escaped(text: str) -> str:
    """Text from the job stays text: no markup, link, image or HTML."""
    return _SPECIAL.sub(lambda found: f"\\{found[0]}", text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[escaped(cell) for cell in row] for row in rows]
    framed = (header, ["---"] * len(header), *lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in framed) if lines else ""


def render_markdown(report: Report) -> str:
    blocks = [
        f"## {wording.TITLES[report.verdict]}",
        escaped(wording.headline(report)),
        *(_finding(rank, each) for rank, each in enumerate(report.findings, 1)),
        _breakdown(report),
        _opportunities(report),
        _tree(inside.data_tree(report)),
        _tree(inside.model_tree(report, _MODULES)),
        _table(rank_wording.rank_table(report, _RANKS)),
        _table(rank_wording.node_table(report)),
        _ending(report),
        table(("From", "Time", "For", "Verdict", "At"), timeline_wording.timeline(report)),
        _table(tables.sync_table(report)),
        _table(tables.hot_table(report, _HOT_LINES)),
        table(("Reading", "Value"), wording.facts(report) + wording.system(report)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(shown: tables.Table) -> str:
    return table(shown.header, shown.texts[1:])


def _finding(rank: int, finding: Finding) -> str:
    blocks = [f"### {rank}. {wording.TITLES[finding.kind]}: {wording.worth(finding)}"]
    if rank > 1:
        blocks.append(escaped(finding.summary))
    if place := finding.location:
        source = [place.text or ""]
        if finding.source:
            near = wording.excerpt(finding.source.lines, place.line, _SOURCE_LINES)
            source = [f"{s:>4} {'>' if n == place.line else ' '}{n:>4}  {t}" for n, t, s in near]
        blocks.append(_code([f"{place.file}:{place.line} in {place.function}", *source]))
    items = [
        *map(escaped, finding.evidence),
        *(f"**Do:** {escaped(a)}" for a in wording.advice(finding)),
    ]
    return "\n\n".join([*blocks, "\n".join(f"- {item}" for item in items)])


def _breakdown(report: Report) -> str:
    shown = breakdown(report)
    if not shown.rows:
        return ""
    return f"### {shown.table.title}\n\n{_table(with_bars(shown, _BAR, '■'))}"


def _opportunities(report: Report) -> str:
    pairs = map(inside.opportunity, report.opportunities)
    items = "\n".join(f"- **Try:** {escaped(action)} {escaped(why)}" for action, why in pairs)
    return items and f"### Opportunities\n\n{items}"


def _tree(tree: inside.Tree) -> str:
    # After a list, indented lines would be part of its last item.
    blocks = [
        _code(aligned(inside.plain_rows(tree))),
        "\n".join(f"- **{name}:** {escaped(value)}" for name, value in tree.facts),
    ]
    return "\n\n".join(filter(None, [f"### {tree.title}", *blocks])) if any(blocks) else ""


def _ending(report: Report) -> str:
    if report.ending is None:
        return ""
    stacks = _code(list(timeline_wording.last_stacks(report.ending)))
    return f"### How it ended\n\n{escaped(report.ending.summary)}\n\n{stacks}".rstrip()


def _code(lines: list[str]) -> str:
    """Indented, since no text can close such a block."""
    return "\n".join(f"    {line}".rstrip() for line in lines if line)
