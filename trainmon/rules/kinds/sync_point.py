"""A line makes the host wait for the GPU, and the GPU then waits for the host."""

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import Hot
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.frameworks.pattern import Pattern, any_found
from trainmon.origin import origin_of, package_of
from trainmon.rules.actions import action_of, changes_training, dialect_of, edit
from trainmon.rules.gain import gain, speedup
from trainmon.rules.model_advice import fusing, half_precision, has_bfloat16
from trainmon.rules.rule import TRAINER_LIMITS, Rule
from trainmon.rules.support import Claim, gpu_evidence, workers_set_the_pace
from trainmon.schema.report import Action, Effect
from trainmon.units import percent, place

_LEAST_MARGIN = 0.02  # However steady the load is, NVML samples and rounds it.
_READ_LATER = (
    "Keep the value on the GPU and read it once per logging interval, never in an inner loop."
)
_FIXES = {
    "on a tensor": "Combine the checks into one tensor and test it once, or use torch.where.",
    "mask": "Multiply by the mask, or use torch.where: selecting must first count the elements.",
    "tensor()": "Create the tensor once, outside the loop.",
    "synchronize": "Remove the call. To time the GPU, record CUDA events and read them later.",
    "one_hot": "Pass num_classes, so that one_hot need not read the largest label.",
}
_WITHIN_TORCH: dict[Pattern, tuple[str, Effect, str | None]] = {
    patterns.DISTRIBUTION_CHECKS: (
        "Pass validate_args=False to the distribution, or call "
        "torch.distributions.Distribution.set_default_validate_args(False) once.",
        "none",
        "A NaN or a value out of range then raises no error there, so watch the loss.",
    ),
    patterns.NORMAL_SAMPLE: (
        "Draw with rsample().detach() in place of sample(), which checks the scale's sign.",
        "numerics",
        "The last bits may differ, and a negative or NaN scale raises no error there.",
    ),
    patterns.CAUSAL_MASK_CHECK: (
        "Say whether the mask is causal, with is_causal (tgt_is_causal for a decoder), so that "
        "torch need not compare it in each call.",
        "none",
        "Pass True only for a plain causal mask: torch then takes your word for it.",
    ),
    Pattern("torch/nn/utils/clip_grad.py"): (
        "Drop error_if_nonfinite=True, and check the returned norm on the GPU with "
        "torch._assert_async(norm.isfinite()).",
        "none",
        "A bad norm then ends the job with a CUDA assertion, which cannot be caught and retried.",
    ),
    Pattern("torch/nn/utils/rnn.py"): (
        "Sort each batch by length in collate_fn, with its labels, and pack with "
        "enforce_sorted=True.",
        "numerics",
        "The rows of a batch come in another order.",
    ),
}
"""The text, the effect and the price of a remedy, by the frame that waits."""
_IN_LOADING = (
    "Keep the data set's tensors on the host, and move each whole batch to the GPU in the training "
    "loop, with non_blocking=True."
)


def judge(summary: Summary) -> Claim | None:
    trainer, gpu, waiting = summary.trainer, summary.gpu, summary.gpu_time.waiting
    if trainer is None or waiting is None or not waiting.cost or workers_set_the_pace(summary):
        return None
    lines = trainer.hot("sync", "transfer")
    if not lines:
        return None
    cost, first = waiting.cost, lines[0]
    margin = trainer.margin(cost) if cost < waiting.fillable else max(gpu.margin, _LEAST_MARGIN)
    evidence = [
        f"{percent(hot.share)} of the time is spent in {hot.sync} at {hot.location}."
        for hot in lines[:3]
    ]
    evidence += [
        f"The GPU gets no new work during {work.function} "
        f"({place(work.file, work.loop_line or work.hottest.location.line)}), "
        f"{percent(work.share)} of the time."
        for work in summary.python_work[:2]
    ]
    expected = gain(summary, cost, margin, workers_bound=True)
    # Overlap makes no code faster, so it gains no more than the idle time that it fills.
    most = 1 / max(gpu.load or 0.0, 1 - cost - margin)
    evidence.append("The wait moves to the step's next sync, if it has one.")
    return Claim(
        kind="sync_point",
        summary=f"{first.sync} at {first.location} makes the host and the GPU take turns, which "
        f"leaves the GPU idle {percent(waiting.fillable)} of the time.",
        cost=cost,
        margin=margin,
        speedup=speedup(min(expected.low, most - 0.01), min(expected.high, most)),  # It rounds up.
        location=first.location,
        evidence=evidence + gpu_evidence(summary),
        advice=_advice(summary, trainer, first),
        taken_from=("costly_code",),
    )


def _advice(summary: Summary, trainer: TrainerTime, first: Hot) -> list[Action]:
    dialect = dialect_of(summary)
    if trainer.share("transfer") > trainer.share("sync"):
        is_pinned = summary.pace.loader.pin_memory if summary.pace.loader else None
        change = dialect.copy_without_waiting(is_pinned)
        return [action_of(summary, change)] if change else []
    syncs = trainer.within("sync")
    stack = max(syncs, key=syncs.__getitem__)
    if any_found(patterns.SCALER_SYNCS, stack[-1:]):
        return _without_the_scalers_check(summary)
    for frame, (text, effect, price) in _WITHIN_TORCH.items():
        if frame.matches(stack[-1]):
            return [edit(text, first.location, effect=effect, price=price)]
    if trainer.reader.may_wait_while_loading(stack):
        return [edit(_IN_LOADING, first.location)]
    if change := dialect.remove_sync(stack):
        return [action_of(summary, change)]
    if origin_of(first.location.file) != "user" or origin_of(stack[-1].file) == "library":
        package = package_of(next(f.file for f in stack[::-1] if origin_of(f.file) != "torch"))
        return [edit(f"The wait is within {package}: call that less often, or turn its check off.")]
    if origin_of(stack[-1].file) == "torch" and not any_found(patterns.SYNCS, stack[-1:]):
        text = f"torch itself waits in {first.sync}: call that less often, or replace it."
        return [changes_training(text, "Check that the loss still falls.", first.location)]
    fix = next((fix for mark, fix in _FIXES.items() if mark in first.sync), _READ_LATER)
    return [
        edit(fix, first.location),
        edit("If the host needs the result, queue the next GPU work before reading it."),
    ]


def _without_the_scalers_check(summary: Summary) -> list[Action]:
    """A GradScaler asks in each step whether the gradients overflowed."""
    card = summary.gpu.card.latest.name if summary.gpu.card else None
    fused = fusing(summary, summary.model, None) if summary.model else None
    in_bfloat16 = half_precision(summary, card) if card and has_bfloat16(card) else None
    actions = list(filter(None, [fused, in_bfloat16]))
    text = "Use a fused optimizer, which tests for overflow on the GPU, or bfloat16 with no scaler."
    return actions or [edit(text, effect="numerics", price="Check that the loss still falls.")]


RULE = Rule(
    title="Costly GPU sync",
    judge=judge,
    # Python that needs the synced values has to go before the sync can.
    causes=(*TRAINER_LIMITS, "comm_bound", "host_bound"),
)
