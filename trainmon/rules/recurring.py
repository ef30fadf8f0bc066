"""What the rules for recurring pauses share."""

from collections.abc import Sequence

from trainmon.analysis.ledger.bookings import by_stack
from trainmon.analysis.ledger.entries import Entry
from trainmon.analysis.stacks.profile import Hot, hot_lines
from trainmon.analysis.summary import Summary
from trainmon.frameworks.framework import Setting
from trainmon.rules.gain import gain, narrowed
from trainmon.rules.settings import framework_of, name_of
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence, line_shares
from trainmon.schema.report import Action, EventKind
from trainmon.units import counted, percent, timespan


def recurring(summary: Summary, kind: EventKind) -> Entry | None:
    return next(iter(summary.ledger.recurring(kind)), None)


def lines_of(summary: Summary, entry: Entry) -> list[Hot]:
    return hot_lines(by_stack(entry.bookings), summary.code)


def rhythm(summary: Summary, entry: Entry) -> str:
    """A clause to append, or nothing."""
    if entry.period is None or entry.length is None:
        return ""
    steps = _steps_in(summary, entry, entry.period - entry.length)
    also = {None: "", 0: "", 1: ", in every step"}.get(steps, f", about {steps} steps apart")
    return f": every {timespan(entry.period)}, {timespan(entry.length)} each{also}"


def _steps_in(summary: Summary, entry: Entry, seconds: float) -> int | None:
    """In that much time between two pauses, to two digits."""
    rate = summary.ledger.rate
    if not rate or entry.cost >= 1:
        return None
    share = entry.cost if entry.outlasts(summary.seconds) else entry.share
    return round(float(f"{seconds * rate / (1 - share):.2g}")) if share < 1 else None


def less_often(
    summary: Summary, entry: Entry, verb: str, setting: Setting, tolerable: float
) -> str | Action:
    if entry.length is None or entry.cost <= tolerable:
        return f"{verb} less often."
    period = entry.length / tolerable
    steps, name = _steps_in(summary, entry, period - entry.length), name_of(summary, setting)
    every = f"{steps} steps, or {timespan(period)}," if steps else timespan(period)
    text = f"{verb} less often: every {every} would cost {tolerable:.0%}."
    value = None
    if name and steps and summary.pace.steps and (framework := framework_of(summary)):
        batches = summary.pace.steps.accumulation if setting in framework.in_updates else 1
        value = max(1, round(steps / (batches or 1)))
        text += f" Set {name}={value}."
    saved = 1 - (1 - entry.cost) / (1 - tolerable)
    expected = narrowed(summary, gain(summary, saved, entry.margin, gpu_bound=False))
    return Action(text, name if value else None, value, expected)


def pause_claim(
    summary: Summary,
    kind: EventKind,
    entry: Entry,
    *,
    subject: str,
    advice: Sequence[str | Action],
    evidence: tuple[str, ...] = (),
    uses_gpu: bool = False,
    cost: float | None = None,
    lines: Sequence[Hot] = (),
) -> Claim:
    """`uses_gpu` is for a pause that keeps the GPU busy with something other than training."""
    cost = entry.cost if cost is None else cost
    # The window's GPU load says nothing of a pause that lies mostly outside it.
    unbounded = uses_gpu or entry.outlasts(summary.seconds)
    cost = cost if unbounded else capped_by_gpu(summary, cost)
    lines = list(lines) or lines_of(summary, entry)
    location = lines[0].location if lines else None
    span = entry.episodes[-1].end - entry.episodes[0].start
    seen = f"Seen {counted(len(entry.episodes), 'time')} in {timespan(span)}."
    return Claim(
        kind=kind,
        summary=f"{subject} takes {percent(cost)} of the time{rhythm(summary, entry)}"
        + (f", at {location}." if location else "."),
        cost=cost,
        margin=entry.margin,
        speedup=gain(summary, cost, entry.margin, gpu_bound=not unbounded),
        location=location,
        evidence=[
            seen if entry.period else "It is too frequent or too short to time each occurrence.",
            *evidence,
            *line_shares(lines, "the trainer's time"),
            *gpu_evidence(summary),
        ],
        advice=advice,
    )
