"""Python's collector keeps running, or the loop collects garbage or empties the GPU's cache."""

from trainmon.analysis.ledger.accounts import Account
from trainmon.analysis.ledger.garbage import collections_of
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.recurring import lines_of, pause_claim, recurring
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence
from trainmon.schema.report import Kind, Phase
from trainmon.units import percent

_OF_INNOCENT_LINES: dict[Phase | None, tuple[Kind, ...]] = {
    "data": ("loader_in_main", "epoch_start"),
    "logging": ("logging",),
    "rollout": ("slow_rollout",),
    "generation": ("slow_rollout",),
    "sync": ("sync_point",),
    "transfer": ("batch_transfer",),
}
"""By phase, the kinds that a line gets on which the collections land."""
_OF_ANY_LINE: tuple[Kind, ...] = ("host_bound", "costly_code")


def judge(summary: Summary) -> Claim | None:
    claims = filter(None, (_by_hand(summary), _automatic(summary)))
    return max(claims, key=lambda claim: claim.cost - claim.margin, default=None)


def _by_hand(summary: Summary) -> Claim | None:
    entry = recurring(summary, "gc")
    if entry is None:
        return None
    call = next(
        (hot.operation for hot in lines_of(summary, entry) if hot.operation), "empty_cache()"
    )
    return pause_claim(
        summary,
        "gc",
        entry,
        subject=call.removeprefix("."),
        advice=[
            "Take the call out of the loop. Tensors are freed when their last reference goes, "
            "and torch reuses the memory that it has cached.",
        ],
    )


def _automatic(summary: Summary) -> Claim | None:
    found = collections_of(summary.ticks, summary.trainer) if summary.trainer else None
    if found is None:
        return None
    called = summary.ledger.entries.get(Account("gc"))
    cost = capped_by_gpu(summary, found.share - (called.share if called else 0.0))
    if cost <= 0:
        return None
    innocent = (*_OF_ANY_LINE, *_OF_INNOCENT_LINES.get(found.lands_in, ()))
    return Claim(
        kind="gc",
        summary=f"Python's automatic garbage collections take {percent(cost)} of the time.",
        cost=cost,
        margin=found.margin,
        speedup=gain(summary, cost, found.margin),
        location=None,
        evidence=[
            f"The collector was running in {found.caught} of {found.polls} looks.",
            "Any line that allocates can set it off, so the line it lands on is not the cause.",
            *gpu_evidence(summary),
        ],
        advice=[
            "Once the data and the model are built, call gc.freeze() and "
            "gc.set_threshold(100_000), so that the collector skips them and runs less often.",
            "Or call gc.disable(), and gc.collect() every few hundred steps, at the same step on "
            "every rank.",
            "Keep large data in arrays or tensors, and not in lists and dicts, which the "
            "collector has to walk.",
        ],
        taken_from=(*innocent, "gil_contention", "slowing_down"),
    )


RULE = Rule(title="Garbage collection in the loop", judge=judge, rows=None, pause="freeing memory")
