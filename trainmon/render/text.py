"""The report as plain text."""

import textwrap
from collections.abc import Sequence

from trainmon.render import inside, rank_wording, tables, timeline_wording, wording
from trainmon.render.breakdown import breakdown, with_bars
from trainmon.schema.report import Finding, Report
from trainmon.units import local, percent

_WIDTH = 88
_HOT_LINES, _SPANS, _RANKS, _MODULES = 4, 30, 16, 12
_ROWS = 12  # Of the breakdown. The rest are a few percent each.
_BAR = 10  # A mark for each tenth.


def render_text(report: Report) -> str:
    blocks = [
        wrap(f"{report.verdict}: {wording.headline(report)}"),
        *(_finding(rank, finding) for rank, finding in enumerate(report.findings, 1)),
        _breakdown(report),
        _opportunities(report),
        _ranks(report),
        "\n".join(aligned(rank_wording.node_table(report).texts)),
        _ending(report),
        _timeline(report),
        _syncs(report),
        _tree(inside.data_tree(report)),
        _tree(inside.model_tree(report, _MODULES)),
        _hot_lines(report),
        "\n".join(wrap(value, f"{name:<10}") for name, value in wording.facts(report)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def render_line(report: Report) -> str:
    """One line of the live view, for a pipe or a dumb terminal."""
    return f"{local(report.window.end).isoformat()} {report.verdict}: {wording.headline(report)}"


def wrap(text: str, lead: str = "") -> str:
    # A path or a command must survive a copy and paste.
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _finding(rank: int, finding: Finding) -> str:
    lines = [f"{rank}. {wording.TITLES[finding.kind]} ({finding.kind}): {wording.worth(finding)}"]
    if rank > 1:
        lines.append(wrap(finding.summary, "   "))
    if location := finding.location:
        lines.append(f"   {location.file}:{location.line} in {location.function}")
        if location.text:
            lines.append(f"       {location.text}")
    lines += [wrap(each, "   - ") for each in finding.evidence]
    lines += [wrap(each, "   > ") for each in wording.advice(finding)]
    return "\n".join(lines)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _section(title: str, lines: Sequence[str]) -> str:
    return "\n  ".join([title, *lines]) if lines else ""


def _breakdown(report: Report) -> str:
    """A line's source goes beneath it, since the other columns fill the width."""
    shown = breakdown(report, _ROWS)
    if not shown.rows:
        return ""
    table = with_bars(shown, _BAR, "#")
    columns = []
    for at, texts in enumerate(zip(*table.texts, strict=True)):
        if texts[0] != "Source":
            pad, width = str.rjust if table.is_figure(at) else str.ljust, max(map(len, texts))
            columns.append([pad(text, width) for text in texts])
    header, *rows = ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    lines, indent = [header], " " * header.index("Phase")
    for row, line in zip(shown.rows, rows, strict=True):
        lines.append(line)
        if row.location and row.location.text:
            lines.append(f"{indent}  {row.location.text}")
    if shown.rest:
        lines.append(f"and {shown.rest}, in JSON and HTML")
    return _section(table.title, lines)


def _opportunities(report: Report) -> str:
    pairs = map(inside.opportunity, report.opportunities)
    items = [
        f"{wrap(action, '  > ')}\n{wrap(reasons, '    ')}".rstrip() for action, reasons in pairs
    ]
    return "\n".join(["Opportunities", *items]) if items else ""


def _tree(tree: inside.Tree) -> str:
    lines = [wrap(value, f"  {name:<10}") for name, value in tree.facts]
    lines += (f"  {line}" for line in aligned(inside.plain_rows(tree)))
    return "\n".join([tree.title, *lines]) if lines else ""


def _ranks(report: Report) -> str:
    lines = aligned(rank_wording.rank_table(report, _RANKS).texts)
    if more := len(report.ranks[_RANKS:]):
        lines.append(f"and {more} more, in JSON and HTML")
    return "\n".join(lines)


def _ending(report: Report) -> str:
    if report.ending is None:
        return ""
    stacks = (line[: _WIDTH - 2] for line in timeline_wording.last_stacks(report.ending))
    return "\n  ".join([wrap(report.ending.summary), *stacks])


def _timeline(report: Report) -> str:
    lines = aligned(timeline_wording.timeline(report, _SPANS))
    if more := len(report.timeline) - len(lines):
        lines.append(f"and {more} briefer, in the other formats")
    return _section("Timeline: from, time, for, verdict", lines)


def _syncs(report: Report) -> str:
    rows = [row[:4] for row in tables.sync_table(report).texts[1:]]
    return _section("Sync points", aligned(rows))


def _hot_lines(report: Report) -> str:
    lines = []
    for process in ("trainer", "worker"):
        hottest = [hot for hot in tables.hot_lines(report) if hot.process == process][:_HOT_LINES]
        lines += [
            f"  {process:<8}{percent(hot.share):>4}  {hot.location}  "
            f"{hot.location.text or hot.location.function}"[:_WIDTH]
            for hot in hottest
        ]
    return "\n".join([wording.of_rank("Hot lines", report), *lines]) if lines else ""
