"""Batches arrive in order, so the trainer waits for one worker while the others idle."""

from dataclasses import replace

from trainmon.analysis.summary import Summary
from trainmon.rules.actions import action_of, dialect_of, edit
from trainmon.rules.gain import gain
from trainmon.rules.model_advice import torch_version
from trainmon.rules.rule import HOST_LIMITS, Rule
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence, line_shares, where
from trainmon.schema.report import Action
from trainmon.units import percent

_IN_ORDER_SINCE = (2, 6)  # Earlier versions of torch raise an error.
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
    location = hottest.location if hottest else None
    slow = f"Start at {location}: some" if location else "Some"
    return Claim(
        kind="uneven_workers",
        summary=f"Training waits {percent(wait)} of the time for one slow batch while other "
        "workers idle." + (f" The time goes to {where(hottest)}." if hottest else ""),
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin, beside=True),
        location=location,
        evidence=[
            f"While the trainer waits, at least {percent(loading.idle_while_awaited)} of its "
            f"{loading.workers} workers are idle. More would mostly idle too.",
            *line_shares(loading.hot, "loading time"),
            *gpu_evidence(summary),
        ],
        advice=[
            edit(f"{slow} items take far longer than the rest. Make those cheaper.", location),
            *_out_of_order(summary),
        ],
    )


def _out_of_order(summary: Summary) -> list[Action]:
    feed = summary.setup.feed
    if torch_version(summary) < _IN_ORDER_SINCE or (feed and "unordered" in feed.traits):
        return []
    if (change := dialect_of(summary).loader({"in_order": False})) is None:
        return []
    price = "Slow items then come late, and a resumed run cannot skip to the same batch."
    return [action_of(summary, replace(change, effect="training", price=price))]


RULE = Rule(
    title="One slow batch holds up the rest",
    judge=judge,
    rows="loader",
    phases=("data",),
    causes=(*HOST_LIMITS, "slow_storage"),
)
