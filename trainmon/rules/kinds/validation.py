"""Training stops again and again to evaluate."""

from trainmon.analysis.summary import Summary
from trainmon.rules.recurring import less_often, recurring, stall_claim
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim
from trainmon.schema.report import Kind

_TOLERABLE = 0.05
_LOADING: dict[Kind, float] = dict.fromkeys(("slow_workers", "slow_storage", "loader_in_main"), 0.6)


def judge(summary: Summary) -> Claim | None:
    stall = recurring(summary, "validation")
    if stall is None:
        return None
    return stall_claim(
        summary,
        "validation",
        stall,
        subject="Validation",
        uses_gpu=True,
        advice=[
            less_often(summary, stall, "Validate", "validation_interval", _TOLERABLE),
            "Or validate on a subset, and keep slow metrics for the end.",
        ],
    )


RULE = Rule(
    title="Frequent validation",
    judge=judge,
    phases=("validation",),
    pause="validation",
    follows=_LOADING,
)
