"""Much of each batch is padding, and the model computes on it."""

from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.model_advice import padding_evidence, time_by_length, unpadding
from trainmon.rules.rule import HOST_LIMITS, Rule
from trainmon.rules.support import Claim, gpu_evidence
from trainmon.units import percent

_MUCH, _WORTH_A_FINDING = 0.5, 0.3
"""Random batches of ordinary text come to less, and get only an opportunity."""


def judge(summary: Summary) -> Claim | None:
    model, trainer = summary.model, summary.trainer
    if not (model and trainer and (padding := model.padding)):
        return None
    scaling = time_by_length(summary, model, padding)
    cost, margin = scaling * padding.share, scaling * model.padding_margin
    if padding.share - model.padding_margin < _MUCH or cost < _WORTH_A_FINDING:
        return None
    actions = unpadding(model, padding, scaling)
    lines = trainer.hot("forward")
    return Claim(
        kind="padding",
        summary=f"{percent(padding.share)} of each batch is padding, and computing on it takes "
        f"about {percent(cost)} of the time.",
        cost=cost,
        margin=margin,
        speedup=actions[0].speedup or gain(summary, cost, margin, gpu_bound=False),
        location=lines[0].location if lines else None,
        evidence=padding_evidence(model, padding) + gpu_evidence(summary),
        advice=actions,
    )


RULE = Rule(title="Batches are mostly padding", judge=judge, follows=HOST_LIMITS)
