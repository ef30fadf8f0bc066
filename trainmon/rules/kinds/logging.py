"""The trainer spends its time in loggers, histograms, plots or uploads."""

from trainmon.analysis.summary import Summary
from trainmon.rules.pause_advice import less_often
from trainmon.rules.recurring import pause_claim, recurring
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim

_TOLERABLE = 0.03  # Of the time. Less would leave too few points to draw a curve with.


def judge(summary: Summary) -> Claim | None:
    entry = recurring(summary, "logging")
    if entry is None:
        return None
    return pause_claim(
        summary,
        "logging",
        entry,
        subject="Logging",
        advice=[
            less_often(summary, entry, "logging", _TOLERABLE),
            "Or write only what is new, or hand the plain numbers to a process that logs them.",
        ],
    )


RULE = Rule(title="Slow logging", judge=judge, rows=None, phases=("logging",), pause="logging")
