"""Training stops again and again to evaluate."""

from trainmon.analysis.summary import Summary
from trainmon.rules.recurring import recurring, stall_claim
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim
from trainmon.units import timespan

_TOLERABLE = 0.05


def judge(summary: Summary) -> Claim | None:
    stall = recurring(summary, "validation")
    if stall is None:
        return None
    every = (
        stall.length
        and f": every {timespan(stall.length / _TOLERABLE)} would cost {_TOLERABLE:.0%}"
    )
    return stall_claim(
        summary,
        "validation",
        stall,
        subject="Validation",
        uses_gpu=True,
        advice=[
            f"Validate less often{every or ''}.",
            "Or validate on a subset, and keep slow metrics for the end.",
        ],
    )


RULE = Rule(title="Frequent validation", judge=judge, phases=("validation",), pause="validation")
