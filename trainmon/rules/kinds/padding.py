"""Much of each batch is padding, and the model computes on it."""

from statistics import fmean

from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.model_advice import (
    GROUPING_REMOVES,
    padding_evidence,
    time_by_length,
    unpadding,
)
from trainmon.rules.rule import HOST_LIMITS, Rule
from trainmon.rules.support import Claim, gpu_evidence
from trainmon.units import percent


def judge(summary: Summary) -> Claim | None:
    model, trainer = summary.model, summary.trainer
    if not (model and trainer and (padding := model.padding)):
        return None
    scaling = time_by_length(summary, model, padding)
    cost, margin = scaling * padding.share, scaling * model.padding_margin
    if not (actions := unpadding(summary, model, padding, scaling)):
        return None
    lines = trainer.hot("forward")
    return Claim(
        kind="padding",
        summary=f"{percent(padding.share)} of each batch is padding, and computing on it takes "
        f"about {percent(cost)} of the time.",
        cost=cost,
        margin=margin,
        removable=fmean(GROUPING_REMOVES),
        speedup=actions[0].speedup or gain(summary, cost, margin, gpu_bound=False),
        location=lines[0].location if lines else None,
        evidence=padding_evidence(model, padding) + gpu_evidence(summary),
        advice=actions,
    )


RULE = Rule(title="Batches hold much padding", judge=judge, causes=HOST_LIMITS)
