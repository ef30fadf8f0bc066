"""The loop collects garbage, or empties the GPU's cache, by hand."""

from trainmon.analysis.summary import Summary
from trainmon.rules.recurring import recurring, stall_claim
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim


def judge(summary: Summary) -> Claim | None:
    stall = recurring(summary, "gc")
    if stall is None:
        return None
    call = next((hot.operation for hot in stall.lines if hot.operation), "empty_cache()")
    return stall_claim(
        summary,
        "gc",
        stall,
        subject=call.removeprefix("."),
        advice=[
            "Take the call out of the loop. Tensors are freed when their last reference goes, "
            "and torch reuses the memory that it has cached.",
        ],
    )


RULE = Rule(title="Garbage collection in the loop", judge=judge, pause="freeing memory")
