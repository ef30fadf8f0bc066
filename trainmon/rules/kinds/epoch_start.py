"""Each epoch waits for its first batch, for a reason other than starting workers."""

from collections import defaultdict
from dataclasses import replace

from trainmon.analysis.loader.activity import beneath_fetch
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import Shares, hot_lines, only
from trainmon.analysis.summary import Summary
from trainmon.rules.recurring import recurring, stall_claim
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim


def judge(summary: Summary) -> Claim | None:
    stall = recurring(summary, "epoch_start")
    if stall is None:
        return None
    code, lines = summary.code, stall.lines
    if fetching := only(summary.loader.workers.shares, patterns.FETCH.found_in):
        # What repeats is the data set's own iteration, not the work on each item.
        outermost: Shares = defaultdict(float)
        for stack, share in fetching.items():
            outermost[beneath_fetch(stack)[:1]] += share
        lines = hot_lines(outermost, code) or lines
    return stall_claim(
        summary,
        "epoch_start",
        replace(stall, lines=lines),
        subject="Waiting for each epoch's first batch",
        evidence=("The other batches come far sooner.",),
        advice=[
            "Do less before the first batch: use a smaller shuffle buffer, or keep the buffer, "
            "the sampler's order or the index from one epoch to the next.",
            "Or make the epochs longer.",
        ],
    )


RULE = Rule(
    title="Each epoch starts slowly",
    judge=judge,
    phases=("data",),
    pause="waiting for an epoch's first batch",
)
