"""Phrases about how a run went and how it ended."""

from collections.abc import Iterator

from trainmon.render.wording import ALREADY_FAILED
from trainmon.schema.report import Ending, Report, Span
from trainmon.units import local_time, offset, percent

_CLOCK_REPEATS = 22 * 3600
"""Beyond about a day, a time of day needs its date."""
_INNERMOST = 6


def timeline(report: Report, most: int | None = None) -> list[tuple[str, ...]]:
    """Start, time of day, length, verdict and line of each span, or of the `most` telling."""
    ranked = sorted(report.timeline, key=lambda s: -s.seconds * (1 if s.cost is None else 10))
    dated = any(span.start_seconds > _CLOCK_REPEATS for span in report.timeline)
    return [
        (
            offset(span.start_seconds),
            local_time(span.start, date=dated),
            offset(span.seconds),
            _verdict(span),
            str(span.location or ""),
        )
        for span in sorted(ranked[:most], key=lambda span: span.start_seconds)
    ]


def _verdict(span: Span) -> str:
    has_cost = span.cost and span.verdict not in ALREADY_FAILED
    return f"{span.verdict} ({percent(span.cost)})" if has_cost else span.verdict


def last_stacks(ending: Ending) -> Iterator[str]:
    for stack in ending.last_stacks:
        at = f", at {stack.location}" if stack.location else ""
        yield f"The {stack.process} (PID {stack.pid}) {stack.seconds_before:.0f} s before{at}:"
        for frame in stack.frames[-_INNERMOST:]:
            yield f"  {frame} in {frame.function}  {frame.text or ''}".rstrip()
