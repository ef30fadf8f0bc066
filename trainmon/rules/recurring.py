"""What the rules for recurring pauses share."""

from trainmon.analysis.pauses.stalls import Stall
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence, line_shares
from trainmon.schema.report import EventKind
from trainmon.units import counted, percent, timespan


def recurring(summary: Summary, kind: EventKind) -> Stall | None:
    """One pause says nothing of how often it comes."""
    stall = summary.stalls.get(kind)
    return stall if stall and stall.recurs else None


def rhythm(stall: Stall) -> str:
    """A clause to append, or nothing."""
    if stall.period is None or stall.length is None:
        return ""
    return f": every {timespan(stall.period)}, {timespan(stall.length)} each"


def stall_claim(
    summary: Summary,
    kind: EventKind,
    stall: Stall,
    *,
    subject: str,
    advice: list[str],
    evidence: tuple[str, ...] = (),
    uses_gpu: bool = False,
    cost: float | None = None,
) -> Claim:
    """`uses_gpu` is for a pause that keeps the GPU busy with something other than training."""
    cost = stall.cost if cost is None else cost
    # The window's GPU load says nothing of a pause that lies mostly outside it.
    unbounded = uses_gpu or stall.outlasts(summary.seconds)
    cost = cost if unbounded else capped_by_gpu(summary, cost)
    location = stall.lines[0].location if stall.lines else None
    span = stall.episodes[-1].end - stall.episodes[0].start
    seen = f"Seen {counted(len(stall.episodes), 'time')} in {timespan(span)}."
    return Claim(
        kind=kind,
        summary=f"{subject} takes {percent(cost)} of the time{rhythm(stall)}"
        + (f", at {location}." if location else "."),
        cost=cost,
        margin=stall.margin,
        speedup=gain(summary, cost, stall.margin, gpu_bound=not unbounded),
        location=location,
        evidence=[
            seen if stall.period else "It comes too often, or too briefly, to time each one.",
            *evidence,
            *line_shares(stall.lines, "the trainer's time"),
            *gpu_evidence(summary),
        ],
        advice=advice,
    )
