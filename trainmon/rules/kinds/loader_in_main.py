"""The trainer prepares its own batches, so loading and training take turns."""

from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.loader_advice import remedy, worker_count
from trainmon.rules.rule import HOST_LIMITS, Rule
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence, line_shares, where
from trainmon.units import percent

_LARGE_SHARE = 0.2
_HANDOVER_SECONDS = 0.002
"""About what taking a batch from a worker costs. Cheaper loading gains nothing from one."""


def judge(summary: Summary) -> Claim | None:
    trainer, loading = summary.trainer, summary.loader.loading
    if trainer is None or loading is None or loading.workers:
        return None
    share = loading.trainer_share
    rate = summary.pace.steps.per_second if summary.pace.steps else 0.0
    cheap = share < _HANDOVER_SECONDS * rate if rate else share * loading.in_dataset_code < 0.2
    if share < _LARGE_SHARE or cheap:
        return None
    cost, margin = capped_by_gpu(summary, share), trainer.margin(share)
    hottest = loading.hot[0] if loading.hot else None
    evidence = [
        "The training thread runs the data set's code itself, as with num_workers=0.",
        *line_shares(loading.hot, "loading time"),
    ]
    if rate:
        evidence.append(f"Loading one batch takes about {1000 * share / rate:.0f} ms.")
    return Claim(
        kind="loader_in_main",
        summary=f"The trainer loads its own data {percent(share)} of the time"
        + (f", mostly in {where(hottest)}." if hottest else "."),
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin),
        location=hottest.location if hottest else None,
        evidence=evidence + gpu_evidence(summary),
        advice=worker_count(summary, loading) + remedy(loading),
    )


RULE = Rule(
    title="Loading in the trainer",
    judge=judge,
    phases=("data",),
    follows={**HOST_LIMITS, "gil_contention": 1 / 3, "slow_storage": 1 / 2},
)
