"""The trainer prepares its own batches, so loading and training take turns."""

from trainmon.analysis.summary import Summary
from trainmon.rules.cheaper_loading import cheaper_loading
from trainmon.rules.gain import gain
from trainmon.rules.rule import TRAINER_LIMITS, Rule
from trainmon.rules.stage_evidence import costliest_stage, line_to_change, stage_evidence
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence, mostly
from trainmon.rules.worker_advice import worker_count, worker_remarks
from trainmon.units import milliseconds, percent

_WORTH_A_WORKER = 1.2  # A smaller gain at best does not make up for what can go wrong with one.


def judge(summary: Summary) -> Claim | None:
    trainer, loading = summary.trainer, summary.loader.loading
    if trainer is None or loading is None or loading.workers:
        return None
    share = loading.trainer_share
    rate = summary.pace.steps.per_second if summary.pace.steps else 0.0
    cost, margin = capped_by_gpu(summary, share), trainer.margin(share)
    hottest = loading.hot[0] if loading.hot else None
    line = hottest.location if hottest else None
    stage, line = costliest_stage(summary, line), line_to_change(summary, loading, line)
    evidence = [
        "The training thread runs the data set's code itself, as with num_workers=0.",
        *stage_evidence(summary, loading),
    ]
    if rate:
        evidence.append(f"Loading one batch takes about {milliseconds(1000 * share / rate)}.")
    removed = gain(summary, cost, margin)
    workers = worker_count(summary)
    cheaper = cheaper_loading(summary, loading, removed, line)
    by_workers = workers[0].speedup if workers and not loading.row_by_row else None
    if by_workers and by_workers.high < _WORTH_A_WORKER:
        by_workers = None
    return Claim(
        kind="loader_in_main",
        summary=f"The trainer loads its own data {percent(share)} of the time"
        + (f". {stage}" if stage else f"{mostly(hottest)}." if hottest else "."),
        cost=cost,
        margin=margin,
        speedup=by_workers or removed,
        location=line,
        evidence=evidence + worker_remarks(summary) + gpu_evidence(summary),
        advice=workers + cheaper if by_workers else cheaper + workers,
    )


RULE = Rule(
    title="Loading in the trainer",
    judge=judge,
    rows="loader",
    phases=("data",),
    causes=(*TRAINER_LIMITS, "slow_storage"),
)
