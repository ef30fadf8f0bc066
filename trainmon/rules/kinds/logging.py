"""The trainer spends its time in loggers, histograms, plots or uploads."""

from trainmon.analysis.summary import Summary
from trainmon.rules.recurring import pause_claim, recurring
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim


def judge(summary: Summary) -> Claim | None:
    entry = recurring(summary, "logging")
    if entry is None:
        return None
    return pause_claim(
        summary,
        "logging",
        entry,
        subject="Logging",
        advice=["Log less often, or hand the plain numbers to a process that does it."],
    )


RULE = Rule(title="Slow logging", judge=judge, rows=None, phases=("logging",), pause="logging")
