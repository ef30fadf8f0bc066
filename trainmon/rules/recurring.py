"""What the rules for recurring pauses share."""

from collections.abc import Sequence

from trainmon.analysis.pauses.stalls import Stall
from trainmon.analysis.summary import Summary
from trainmon.frameworks.framework import Setting
from trainmon.rules.gain import gain, narrowed
from trainmon.rules.settings import framework_of, name_of
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence, line_shares
from trainmon.schema.report import Action, EventKind
from trainmon.units import counted, percent, timespan

_FILLS_THE_WINDOW = 0.9


def recurring(summary: Summary, kind: EventKind) -> Stall | None:
    """One pause says nothing of how often it comes."""
    stall = summary.stalls.get(kind)
    return stall if stall and stall.recurs else None


def rhythm(summary: Summary, stall: Stall) -> str:
    """A clause to append, or nothing."""
    if stall.period is None or stall.length is None:
        return ""
    steps = _steps_in(summary, stall, stall.period - stall.length)
    also = {None: "", 0: "", 1: ", in every step"}.get(steps, f", about {steps} steps apart")
    return f": every {timespan(stall.period)}, {timespan(stall.length)} each{also}"


def _steps_in(summary: Summary, stall: Stall, seconds: float) -> int | None:
    """In that much time between two pauses, to two digits."""
    steps = summary.pace.steps
    if not (steps and steps.per_second) or stall.share > _FILLS_THE_WINDOW:
        return None
    return round(float(f"{seconds * steps.per_second / (1 - stall.share):.2g}"))


def less_often(
    summary: Summary, stall: Stall, verb: str, setting: Setting, tolerable: float
) -> str | Action:
    if stall.length is None or stall.cost <= tolerable:
        return f"{verb} less often."
    period = stall.length / tolerable
    steps, name = _steps_in(summary, stall, period - stall.length), name_of(summary, setting)
    every = f"{steps} steps, or {timespan(period)}," if steps else timespan(period)
    text = f"{verb} less often: every {every} would cost {tolerable:.0%}."
    value = None
    if name and steps and summary.pace.steps and (framework := framework_of(summary)):
        batches = summary.pace.steps.accumulation if setting in framework.in_updates else 1
        value = max(1, round(steps / (batches or 1)))
        text += f" Set {name}={value}."
    saved = 1 - (1 - stall.cost) / (1 - tolerable)
    expected = narrowed(summary, gain(summary, saved, stall.margin, gpu_bound=False))
    return Action(text, name if value else None, value, expected)


def stall_claim(
    summary: Summary,
    kind: EventKind,
    stall: Stall,
    *,
    subject: str,
    advice: Sequence[str | Action],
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
        summary=f"{subject} takes {percent(cost)} of the time{rhythm(summary, stall)}"
        + (f", at {location}." if location else "."),
        cost=cost,
        margin=stall.margin,
        speedup=gain(summary, cost, stall.margin, gpu_bound=not unbounded),
        location=location,
        evidence=[
            seen if stall.period else "It is too frequent or too short to time each occurrence.",
            *evidence,
            *line_shares(stall.lines, "the trainer's time"),
            *gpu_evidence(summary),
        ],
        advice=advice,
    )
