"""The update takes a large share of the time, and a fused implementation of it exists."""

from statistics import fmean

from trainmon.analysis.stacks.profile import hot_lines
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import changes_training
from trainmon.rules.model_advice import FUSING_REMOVES, fusing, gain_of_fusing
from trainmon.rules.rule import HOST_LIMITS, Rule
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence
from trainmon.units import milliseconds, percent

_ACCUMULATE = changes_training(
    "Or update less often, with larger batches or accumulation.",
    "Each update then sees more samples, so the learning rate needs tuning again.",
)
_HOW = {"loop": "one tensor and one operation at a time", "foreach": "one operation at a time"}


def judge(summary: Summary) -> Claim | None:
    model, trainer = summary.model, summary.trainer
    if not (model and trainer) or not (model.on_cpu or summary.gpu.idle is not None):
        return None  # An unseen GPU may be busy all the while.
    share, settings = sum(model.update.values()), model.reading.settings
    cost, margin = capped_by_gpu(summary, share), trainer.margin(share)
    action = fusing(summary, model, gain := gain_of_fusing(cost, margin))
    if action is None:
        return None
    evidence = [f"{settings.optimizer} works {_HOW[settings.optimizer_implementation or 'loop']}."]
    if (steps := summary.pace.steps) and steps.per_second:
        evidence.append(f"That is {milliseconds(1000 * share / steps.per_second)} a step.")
    if count := model.reading.trainable_parameters:
        evidence.append(f"The model has {count:,} trainable parameters.")
    if not model.on_cpu:
        evidence.append("This is the host's time in launching kernels, and not the kernels' own.")
    lines = hot_lines(model.update, trainer.code)
    return Claim(
        kind="slow_optimizer",
        summary=f"The update takes {percent(share)} of the time, and {settings.optimizer} is not "
        "fused.",
        cost=cost,
        margin=margin,
        speedup=gain,
        removable=fmean(FUSING_REMOVES),
        location=lines[0].location if lines else None,
        evidence=evidence + gpu_evidence(summary),
        advice=[action, _ACCUMULATE],
        taken_from=("host_bound",),
    )


RULE = Rule(
    title="The optimizer is slow",
    judge=judge,
    phases=("optimizer",),
    causes=(*HOST_LIMITS, "gpu_unused"),
)
