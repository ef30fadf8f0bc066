"""Batches arrive in order, so the trainer waits for one worker while the others idle."""

from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.rule import HOST_LIMITS, Rule
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence, line_shares, where
from trainmon.units import percent

_ONE_AT_WORK = 0.6  # Of the wait. If not even one worker is busy for that, no batch is slow.


def judge(summary: Summary) -> Claim | None:
    trainer, loading = summary.trainer, summary.loader.loading
    if trainer is None or loading is None or not loading.uneven:
        return None
    wait = loading.trainer_share
    if loading.busy < _ONE_AT_WORK * wait:
        return None
    cost, margin = capped_by_gpu(summary, wait), trainer.margin(wait)
    hottest = loading.hot[0] if loading.hot else None
    slow = f"Start at {hottest.location}: some" if hottest else "Some"
    return Claim(
        kind="uneven_workers",
        summary=f"Training waits {percent(wait)} of the time for one slow batch while other "
        "workers idle." + (f" The time goes to {where(hottest)}." if hottest else ""),
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin, beside=True),
        location=hottest.location if hottest else None,
        evidence=[
            f"While the trainer waits, at least {percent(loading.idle_while_awaited)} of its "
            f"{loading.workers} workers are idle.",
            *line_shares(loading.hot, "loading time"),
            *gpu_evidence(summary),
        ],
        advice=[
            f"{slow} items take far longer than the rest. Shrink, cache or drop those.",
            "Pass in_order=False (torch 2.6 and later), or raise prefetch_factor. More workers "
            "would mostly idle too.",
        ],
    )


RULE = Rule(
    title="One slow batch holds up the rest",
    judge=judge,
    rows="loader",
    phases=("data",),
    causes=(*HOST_LIMITS, "slow_storage"),
)
