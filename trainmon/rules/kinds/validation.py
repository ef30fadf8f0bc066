"""Training stops again and again to evaluate."""

from trainmon.analysis.summary import Summary
from trainmon.rules.recurring import less_often, pause_claim, recurring
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim

_TOLERABLE = 0.05  # Of the time: half of what would be a finding again.


def judge(summary: Summary) -> Claim | None:
    entry = recurring(summary, "validation")
    if entry is None:
        return None
    return pause_claim(
        summary,
        "validation",
        entry,
        subject="Validation",
        uses_gpu=True,
        advice=[
            less_often(summary, entry, "Validate", "validation_interval", _TOLERABLE),
            "Or validate on a subset, and keep slow metrics for the end.",
        ],
    )


RULE = Rule(
    title="Frequent validation",
    judge=judge,
    rows=None,
    phases=("validation",),
    pause="validation",
)
