"""What the rules for recurring pauses share."""

from collections.abc import Sequence

from trainmon.analysis.ledger.bookings import by_stack
from trainmon.analysis.ledger.entries import Entry
from trainmon.analysis.stacks.profile import Hot, hot_lines
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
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
    steps = steps_between(summary, entry)
    also = {None: "", 0: "", 1: ", in every step"}.get(steps, f", about {steps} steps apart")
    return f": every {timespan(entry.period)}, {timespan(entry.length)} each{also}"


def steps_between(summary: Summary, entry: Entry) -> int | None:
    """From one pause to the next, to two digits."""
    rate = summary.ledger.rate
    if not (rate and entry.period and entry.length) or entry.cost >= 1:
        return None
    at_its_cost = entry.outlasts(summary.seconds) or entry.episodes[0].is_logged
    share = entry.cost if at_its_cost else entry.share
    seconds = entry.period - entry.length
    return round(float(f"{seconds * rate / (1 - share):.2g}")) if share < 1 else None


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
    unbounded = uses_gpu or entry.outlasts(summary.seconds) or is_only_logged(entry)
    cost = cost if unbounded else capped_by_gpu(summary, cost)
    lines = list(lines) or lines_of(summary, entry)
    location = lines[0].location if lines else None
    return Claim(
        kind=kind,
        summary=f"{subject} takes {percent(cost)} of the time{rhythm(summary, entry)}"
        + (f", at {location}." if location else "."),
        cost=cost,
        margin=entry.margin,
        speedup=gain(summary, cost, entry.margin, gpu_bound=not unbounded),
        location=location,
        evidence=[
            _how_known(entry),
            *evidence,
            *line_shares([] if is_only_logged(entry) else lines, "the trainer's time"),
            *gpu_evidence(summary),
        ],
        advice=advice,
    )


def is_only_logged(entry: Entry) -> bool:
    """No stack of it has been seen."""
    has_no_stack = all(len(each.stack) <= 1 for each in entry.bookings)
    return has_no_stack and all(each.is_logged for each in entry.episodes)


def _how_known(entry: Entry) -> str:
    if not entry.period:
        return "It is too frequent or too short to time each occurrence."
    span = timespan(entry.episodes[-1].end - entry.episodes[0].start)
    logged = sum(each.is_logged for each in entry.episodes)
    watched = len(entry.episodes) - logged
    if not logged:
        return f"Seen {counted(watched, 'time')} in {span}."
    since = f", and it was seen {counted(watched, 'time')} since" if watched else ""
    return f"The job's own records show it {counted(logged, 'time')}{since}, in {span}."
