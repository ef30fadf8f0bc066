"""The report as plain text."""

import textwrap

from trainmon.records.report import Finding, Report
from trainmon.report import gpu_wording, wording
from trainmon.units import percent

_WIDTH = 88
_HOT_LINES = 4


def render_text(report: Report) -> str:
    job = report.job
    facts = [
        ("Job", f"{job.command} (PID {job.pid} on {job.host})"),
        ("Watched", wording.watched(report)),
        *wording.progress(report),
        ("Phases", _phases(report)),
        *wording.resources(report),
        *(("Not read", gap) for gap in wording.gaps(report)),
    ]
    blocks = [
        _wrap(f"{report.verdict}: {wording.headline(report)}"),
        *(_finding(rank, finding) for rank, finding in enumerate(report.findings, 1)),
        _syncs(report),
        _hot_lines(report),
        "\n".join(_wrap(value, f"{name:<10}") for name, value in facts),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def render_line(report: Report) -> str:
    """One line of the live view, for a pipe or a dumb terminal."""
    return f"{report.window.end} {report.verdict}: {wording.headline(report)}"


def _wrap(text: str, lead: str = "") -> str:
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
        lines.append(_wrap(finding.summary, "   "))
    if location := finding.location:
        lines.append(f"   {location.file}:{location.line} in {location.function}")
        if location.text:
            lines.append(f"       {location.text}")
    lines += [_wrap(each, "   - ") for each in finding.evidence]
    lines += [_wrap(each, "   > ") for each in finding.advice]
    return "\n".join(lines)


def _phases(report: Report) -> str:
    if report.phases is None:
        return "unknown"
    ranked = sorted(report.phases.items(), key=lambda item: -item[1])
    return ", ".join(f"{phase} {percent(share)}" for phase, share in ranked if share > 0.005)


def _syncs(report: Report) -> str:
    rows = zip(report.syncs, gpu_wording.sync_columns(report), strict=True)
    lines = [f"  {percent(sync.share):>4}  {'  '.join(cells)}".rstrip() for sync, cells in rows]
    return "\n".join(["Sync points", *lines]) if lines else ""


def _hot_lines(report: Report) -> str:
    lines = []
    for process in ("trainer", "worker"):
        hottest = [hot for hot in report.hot_lines if hot.process == process][:_HOT_LINES]
        lines += [
            f"  {process:<8}{percent(hot.share):>4}  {hot.location}  "
            f"{hot.location.text or hot.location.function}"[:_WIDTH]
            for hot in hottest
        ]
    return "\n".join(["Hot lines", *lines]) if lines else ""
