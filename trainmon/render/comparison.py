"""A comparison as text, Markdown or JSON."""

from collections.abc import Sequence

from trainmon.render import markdown, wording
from trainmon.render.formats import Format, as_json
from trainmon.render.inside_changes import inside_rows
from trainmon.render.layout import Layout, Terminal, aligned
from trainmon.render.row_changes import ROW_HEADER, changed_rows
from trainmon.schema.comparison import Change, Comparison, Rate, in_samples, in_steps
from trainmon.schema.report import Finding
from trainmon.units import UNKNOWN, duration, number, percent

_HEADER = ("", "Before", "After", "Change")
_WORTH_A_ROW = 0.005


def render_comparison(result: Comparison, format: Format, terminal: Terminal | None = None) -> str:
    if format == "json":
        return as_json(result)
    rows, lines, findings = _rows(result), changed_rows(result), _findings(result)
    if format == "md":
        items = [f"**{name}:** {markdown.escaped(text)}" for name, text in findings]
        listed = "\n".join(f"- {item}" for item in items)
        tables = markdown.table(_HEADER, rows), markdown.table(ROW_HEADER, lines)
        blocks = [f"**{result.summary}**", *tables, listed]
    else:
        layout = Layout(terminal)
        listed = "\n".join(layout.wrap(text, f"{name:<7}") for name, text in findings)
        by_line = "\n".join(layout.table([ROW_HEADER, *lines])) if lines else ""
        figures = "\n".join(_figures([_HEADER, *rows], layout))
        summary, details = layout.wrap(result.summary), [figures, by_line, listed]
        # On a terminal, only the end stays in view.
        blocks = [*details, summary] if terminal else [summary, *details]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _figures(rows: list[Sequence[str]], layout: Layout) -> list[str]:
    """Long paths would push the figures off a terminal, so then they get lines of their own."""
    if (lines := layout.table(rows)) == aligned(rows):
        return lines
    header, (_, before, after, _), *others = rows
    files = layout.wrap(before, "Before  "), layout.wrap(after, "After   ")
    return [*files, "", *layout.table([header, *others])]


def _rows(result: Comparison) -> list[Sequence[str]]:
    sides = result.before, result.after
    rows: list[Sequence[str]] = [
        ("File", *(each.file for each in sides), ""),
        ("Watched", *(duration(each.seconds) for each in sides), ""),
        ("Verdict", *(each.verdict for each in sides), ""),
        _rates("Steps", [in_steps(each.steps) for each in sides], result.change),
    ]
    if any(samples := [in_samples(each.steps) for each in sides]):
        rows.append(_rates("Samples", samples, result.change_in_samples))
    longest = max((max(p.before_ms or 0.0, p.after_ms or 0.0) for p in result.phases), default=0.0)
    for phase in () if result.breakdown else result.phases:
        old, new = phase.before_ms, phase.after_ms
        if max(old or 0.0, new or 0.0) >= _WORTH_A_ROW * longest:
            gained = UNKNOWN if old is None or new is None else _within(new - old, None, "+")
            rows.append((f"{phase.phase}, ms a step", number(old), number(new), gained))
    return [*rows, *inside_rows(result)]


def _rates(unit: str, sides: list[Rate | None], change: Change | None) -> Sequence[str]:
    difference = _within(change.difference, change.margin, "+") if change else UNKNOWN
    return f"{unit} a second", *(_within(*each) if each else UNKNOWN for each in sides), difference


def _within(value: float, margin: float | None, plus: str = "") -> str:
    text = ("-" if value < 0 else plus) + number(abs(value))
    return text if margin is None else f"{text} ± {number(margin)}"


def _findings(result: Comparison) -> list[tuple[str, str]]:
    groups = (("Gone", result.gone), ("New", result.new), ("Still", result.kept))
    listed = [(name, _finding(each)) for name, findings in groups for each in findings]
    return listed + [("Note", note) for note in result.notes]


def _finding(finding: Finding) -> str:
    cost = f", {percent(finding.cost)}" if finding.cost else ""
    at = f", at {finding.location}" if finding.location else ""
    return f"{wording.TITLES[finding.kind]} ({finding.kind}){cost}{at}"
