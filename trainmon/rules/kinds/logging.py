"""The trainer spends its time in loggers, histograms, plots or uploads."""

from trainmon.analysis.summary import Summary
from trainmon.rules.recurring import recurring, stall_claim
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim


def judge(summary: Summary) -> Claim | None:
    stall = recurring(summary, "logging")
    if stall is None:
        return None
    return stall_claim(
        summary,
        "logging",
        stall,
        subject="Logging",
        advice=["Log less often, or hand the plain numbers to a process that does it."],
    )


RULE = Rule(title="Slow logging", judge=judge, phases=("logging",), pause="logging")
