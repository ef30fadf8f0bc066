"""The report as plain text."""

from collections.abc import Sequence

from trainmon.render import inside, rank_wording, tables, timeline_wording, wording
from trainmon.render.breakdown import breakdown, with_bars
from trainmon.render.layout import Layout, Terminal
from trainmon.schema.report import Finding, Report
from trainmon.units import local, percent

_HOT_LINES, _SPANS, _RANKS, _MODULES = 4, 30, 16, 12
_ROWS = 12  # Of the breakdown. The rest are a few percent each.
_BAR = 10  # A mark for each tenth.
_ROWS_AFTER = 4  # A blank one, a last message such as "Saved ...", and a prompt of up to two.
_BARS = ""  # Their column has no heading.


def render_text(report: Report, terminal: Terminal | None = None) -> str:
    """What matters most comes first or, on a terminal, last: there only the end stays in view."""
    layout = Layout(terminal)
    verdict = layout.wrap(f"{report.verdict}: {wording.headline(report)}")
    findings = [_finding(rank, each, layout) for rank, each in enumerate(report.findings, 1)]
    details = [
        _breakdown(report, layout),
        _opportunities(report, layout),
        _ranks(report, layout),
        "\n".join(layout.table(rank_wording.node_table(report).texts)),
        _ending(report, layout),
        _timeline(report, layout),
        _syncs(report, layout),
        _tree(inside.data_tree(report), layout),
        _tree(inside.model_tree(report, _MODULES), layout),
        _hot_lines(report, layout),
        "\n".join(layout.wrap(value, f"{name:<10}") for name, value in wording.facts(report)),
    ]
    if terminal is None:
        return _joined([verdict, *findings, *details])
    opening = [verdict, *findings[:1]]
    if findings and not layout.has_room_for("\n\n".join(opening), _ROWS_AFTER):
        opening = [findings[0], _in_brief(verdict, report.findings[0], layout)]
    return _joined([*reversed(details), *reversed(findings[1:]), *opening])


def render_line(report: Report) -> str:
    """One line of the live view, for a pipe or a dumb terminal."""
    return f"{local(report.window.end).isoformat()} {report.verdict}: {wording.headline(report)}"


def _joined(blocks: Sequence[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _finding(rank: int, finding: Finding, layout: Layout) -> str:
    title = f"{wording.TITLES[finding.kind]} ({finding.kind}): {wording.worth(finding)}"
    lines = [layout.whole(title, f"{rank}. ")]
    if rank > 1:
        lines.append(layout.wrap(finding.summary, "   "))
    lines += _location(finding, layout)
    lines += [layout.wrap(each, "   - ") for each in finding.evidence]
    lines += [layout.wrap(each, "   > ") for each in wording.advice(finding)]
    return "\n".join(lines)


def _in_brief(verdict: str, finding: Finding, layout: Layout) -> str:
    """The verdict, the line and the first action."""
    action = [layout.wrap(each, "   > ") for each in wording.advice(finding)[:1]]
    return "\n".join([verdict, *_location(finding, layout), *action])


def _location(finding: Finding, layout: Layout) -> list[str]:
    if (location := finding.location) is None:
        return []
    lines = [layout.whole(f"{location.file}:{location.line} in {location.function}", "   ")]
    if location.text:
        lines.append(layout.code(location.text, "       "))
    return lines


def _section(title: str, lines: Sequence[str]) -> str:
    return "\n".join([title, *lines]) if lines else ""


def _breakdown(report: Report, layout: Layout) -> str:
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
    spare = _BARS, "Trains", "On", "Every", "Finding"
    header, *rows = layout.table(list(zip(*columns, strict=True)), "  ", spare)
    lines, indent = [header], " " * header.find("Phase")
    for row, line in zip(shown.rows, rows, strict=True):
        lines.append(line)
        if row.location and row.location.text:
            lines.append(layout.cut(f"{indent}  {row.location.text}"))
    if shown.rest:
        lines.append(f"  and {shown.rest}, in JSON and HTML")
    return _section(table.title, lines)


def _opportunities(report: Report, layout: Layout) -> str:
    items = [
        f"{layout.wrap(action, '  > ')}\n{layout.wrap(reasons, '    ')}".rstrip()
        for action, reasons in map(inside.opportunity, report.opportunities)
    ]
    return _section("Opportunities", items)


def _tree(tree: inside.Tree, layout: Layout) -> str:
    lines = [layout.wrap(value, f"  {name:<10}") for name, value in tree.facts]
    return _section(tree.title, lines + layout.table(inside.plain_rows(tree), "  ", [_BARS]))


def _ranks(report: Report, layout: Layout) -> str:
    rows = rank_wording.rank_table(report, _RANKS).texts
    lines = layout.table(rows, spare=("Workers", "Phases", "PID", "Steps/s"))
    if more := len(report.ranks[_RANKS:]):
        lines.append(f"and {more} more, in JSON and HTML")
    return "\n".join(lines)


def _ending(report: Report, layout: Layout) -> str:
    if report.ending is None:
        return ""
    stacks = (layout.excerpt(f"  {line}") for line in timeline_wording.last_stacks(report.ending))
    return "\n".join([layout.wrap(report.ending.summary), *stacks])


def _timeline(report: Report, layout: Layout) -> str:
    lines = layout.table(timeline_wording.timeline(report, _SPANS), "  ")
    if more := len(report.timeline) - len(lines):
        lines.append(f"  and {more} briefer, in the other formats")
    return _section("Timeline: from, time, for, verdict", lines)


def _syncs(report: Report, layout: Layout) -> str:
    rows = [row[:4] for row in tables.sync_table(report).texts[1:]]
    return _section("Sync points", layout.table(rows, "  "))


def _hot_lines(report: Report, layout: Layout) -> str:
    lines = []
    for process in ("trainer", "worker"):
        hottest = [hot for hot in tables.hot_lines(report) if hot.process == process][:_HOT_LINES]
        for hot in hottest:
            code = hot.location.text or hot.location.function
            line = f"  {process:<8}{percent(hot.share):>4}  {hot.location}  {code}"
            lines.append(layout.excerpt(line))
    return _section(wording.of_rank("Hot lines", report), lines)
