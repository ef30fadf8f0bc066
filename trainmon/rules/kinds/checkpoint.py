"""Training stops again and again to save."""

from trainmon.analysis.summary import Summary
from trainmon.rules.pause_advice import less_often
from trainmon.rules.recurring import pause_claim, recurring
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim
from trainmon.units import size

_TOLERABLE = 0.02  # Of the time. Saving more rarely gains little, and risks more lost work.


def judge(summary: Summary) -> Claim | None:
    entry = recurring(summary, "checkpoint")
    if entry is None:
        return None
    evidence: tuple[str, ...] = ()
    usage = summary.host.trainer_usage
    if entry.length and usage and usage.written_bytes and entry.share:
        each = usage.written_bytes * entry.length / (entry.share * usage.seconds)
        evidence = (f"The trainer writes about {size(each)} for each.",)
    return pause_claim(
        summary,
        "checkpoint",
        entry,
        subject="Saving checkpoints",
        evidence=evidence,
        advice=[
            less_often(summary, entry, "checkpoint", _TOLERABLE),
            "Or copy the state to host memory and write it in the background, as "
            "torch.distributed.checkpoint.async_save does.",
        ],
    )


RULE = Rule(
    title="Frequent checkpoints",
    judge=judge,
    rows=None,
    phases=("checkpoint",),
    pause="saving a checkpoint",
)
