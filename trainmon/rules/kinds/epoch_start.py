"""Each epoch waits for its first batch, for a reason other than starting workers."""

from collections import defaultdict

from trainmon.analysis.loader.activity import beneath_fetch
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import Hot, Shares, hot_lines, only
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import changes_training
from trainmon.rules.recurring import pause_claim, recurring
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim


def judge(summary: Summary) -> Claim | None:
    entry = recurring(summary, "epoch_start")
    if entry is None:
        return None
    lines: list[Hot] = []
    if fetching := only(summary.loader.workers.shares, patterns.FETCH.found_in):
        # What repeats is the data set's own iteration, not the work on each item.
        outermost: Shares = defaultdict(float)
        for stack, share in fetching.items():
            outermost[beneath_fetch(stack)[:1]] += share
        lines = hot_lines(outermost, summary.code)
    return pause_claim(
        summary,
        "epoch_start",
        entry,
        lines=lines,
        subject="Waiting for each epoch's first batch",
        evidence=("The other batches come far sooner.",),
        advice=[
            "Do less before the first batch: keep the shuffle buffer or the index from one epoch "
            "to the next.",
            changes_training("Or use a smaller shuffle buffer.", "Batches are then less random."),
            changes_training(
                "Or make the epochs longer.", "Whatever is scheduled by epoch then comes later."
            ),
        ],
    )


RULE = Rule(
    title="Each epoch starts slowly",
    judge=judge,
    rows=None,
    phases=("data",),
    pause="waiting for an epoch's first batch",
)
