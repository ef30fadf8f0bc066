"""The loader ends its workers after each epoch, and training waits for new ones."""

from dataclasses import replace

from trainmon.analysis.stacks.profile import hot_lines
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import edit, line_that_builds
from trainmon.rules.gain import gain, narrowed
from trainmon.rules.recurring import pause_claim, recurring
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim, line_shares
from trainmon.rules.worker_advice import keep_workers

_ONCE = (
    "Create each DataLoader once, and not for each pass, and have all of them keep their workers."
)


def judge(summary: Summary) -> Claim | None:
    entry = recurring(summary, "worker_restart")
    if entry is None:
        return None
    pids = {each.pid for tick in summary.ticks for each in tick.workers}
    most = max(len(tick.workers) for tick in summary.ticks)
    in_workers = hot_lines(summary.loader.workers.shares, summary.code)
    cost = entry.cost * summary.loader.avoidable_restart
    expected = narrowed(summary, gain(summary, cost, entry.margin))
    line = line_that_builds(summary, "DataLoader")
    claim = pause_claim(
        summary,
        "worker_restart",
        entry,
        subject="Starting new DataLoader workers",
        cost=cost,
        evidence=(
            *([f"{len(pids)} workers were seen, {most} at a time."] if len(pids) > most else []),
            *line_shares(in_workers, "a worker's time", most=1),
        ),
        advice=[keep_workers(summary, expected) or edit(_ONCE, line, expected)],
    )
    return replace(claim, location=line or claim.location)


RULE = Rule(
    title="Workers restart each epoch",
    judge=judge,
    rows=None,
    phases=("data",),
    pause="starting DataLoader workers",
)
