"""A line makes the host wait for the GPU, and the GPU then waits for the host.

Time on a sync mostly measures earlier GPU work. Its cost is the idle time that overlap would fill.
"""

from trainmon.analysis.patterns import BETWEEN_STEPS
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.support import WORTH_ACTING, Claim, gpu_evidence
from trainmon.units import percent, place


def judge(summary: Summary) -> Claim | None:
    trainer, gpu, loading = summary.trainer, summary.gpu, summary.loading
    if trainer is None or gpu.idle is None or not gpu.computing:
        return None
    if loading and loading.workers and loading.trainer_share >= WORTH_ACTING:
        return None  # The workers set the pace, with or without the sync.
    lines = trainer.hot("sync", "transfer")
    if not lines:
        return None
    # A copy can wait for kernels only while some run. The rest of its time is the copy itself.
    copying = max(0.0, trainer.share("transfer") - (1 - gpu.idle))
    waiting = trainer.share("sync", "transfer") - copying
    pauses = trainer.share(*BETWEEN_STEPS)
    fillable = gpu.idle - pauses - copying
    cost = min(waiting, fillable)
    if cost <= 0:
        return None
    margin = trainer.margin(waiting) if waiting < fillable else max(gpu.margin, 0.02)
    first = lines[0]
    evidence = [
        f"{percent(hot.share)} of the time is spent in {hot.callee or hot.operation} "
        f"at {hot.location}."
        for hot in lines[:3]
    ]
    evidence += [
        f"The GPU gets no new work during {work.function} "
        f"({place(work.file, work.loop_line or work.hottest.location.line)}), "
        f"{percent(work.share)} of the time."
        for work in summary.python_work[:2]
    ]
    return Claim(
        kind="sync_point",
        summary=f"{first.callee or first.operation} at {first.location} makes the host and the GPU "
        f"take turns, which leaves the GPU idle {percent(fillable)} of the time.",
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin, workers_bound=True),
        location=first.location,
        evidence=evidence + gpu_evidence(summary),
        advice=[
            "Keep the value on the GPU and read it once a logging interval, never in an inner loop."
            if trainer.share("sync") >= trainer.share("transfer")
            else "Copy from pinned memory with non_blocking=True.",
            "If the host needs the result, queue the next GPU work before reading it.",
        ],
    )
