"""Training stops again and again to save."""

from trainmon.analysis.summary import Summary
from trainmon.rules.recurring import less_often, recurring, stall_claim
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim
from trainmon.units import size

_TOLERABLE = 0.02


def judge(summary: Summary) -> Claim | None:
    stall = recurring(summary, "checkpoint")
    if stall is None:
        return None
    evidence: tuple[str, ...] = ()
    usage = summary.host.trainer_usage
    if stall.length and usage and usage.written_bytes and stall.share:
        each = usage.written_bytes * stall.length / (stall.share * usage.seconds)
        evidence = (f"The trainer writes about {size(each)} for each.",)
    return stall_claim(
        summary,
        "checkpoint",
        stall,
        subject="Saving checkpoints",
        evidence=evidence,
        advice=[
            less_often(summary, stall, "Save", "checkpoint_interval", _TOLERABLE),
            "Or copy the state to host memory and write it in the background, as "
            "torch.distributed.checkpoint.async_save does.",
        ],
    )


RULE = Rule(
    title="Frequent checkpoints", judge=judge, phases=("checkpoint",), pause="saving a checkpoint"
)
