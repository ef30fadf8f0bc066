"""The trainer spends its time in loggers, histograms, plots or uploads."""

from collections import defaultdict

from trainmon.analysis.ledger.entries import Entry
from trainmon.analysis.stacks.patterns import above_model
from trainmon.analysis.stacks.profile import Hot, Shares, hot_lines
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
        lines=_own_lines(summary, entry),
        advice=[
            less_often(summary, entry, "logging", _TOLERABLE),
            "Or write only what is new, or hand the plain numbers to a process that logs them.",
        ],
    )


def _own_lines(summary: Summary, entry: Entry) -> list[Hot]:
    """Where a plot runs the model, the line to change is that call, and not a layer's."""
    shares: Shares = defaultdict(float)
    for each in entry.bookings:
        shares[above_model(each.stack) or each.stack] += each.share
    return hot_lines(shares, summary.code)


RULE = Rule(title="Slow logging", judge=judge, rows=None, phases=("logging",), pause="logging")
