"""A line makes the host wait for the GPU, and the GPU then waits for the host."""

from trainmon.analysis.stacks.profile import Hot
from trainmon.analysis.summary import Summary
from trainmon.frameworks.catalogue import COPIES
from trainmon.frameworks.pattern import any_found
from trainmon.rules.gain import gain, speedup
from trainmon.rules.rule import TRAINER_LIMITS, Rule
from trainmon.rules.support import Claim, gpu_evidence, workers_set_the_pace
from trainmon.units import percent, place

_LEAST_MARGIN = 0.02  # However steady the load is, NVML samples and rounds it.
_READ_LATER = (
    "Keep the value on the GPU and read it once per logging interval, never in an inner loop."
)
_ACCELERATE = (
    "Set pin_memory=True, and non_blocking=True in Accelerate's DataLoaderConfiguration or the "
    "Trainer's accelerator_config."
)
_FIXES = {
    "on a tensor": "Combine the checks into one tensor and test it once, or use torch.where.",
    "mask": "Multiply by the mask, or use torch.where: selecting must first count the elements.",
    "tensor()": "Create the tensor once, outside the loop.",
    "synchronize": "Remove the call. To time the GPU, record CUDA events and read them later.",
}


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
    copies = trainer.share("transfer") > trainer.share("sync")
    copy_advice = "Copy from pinned memory with non_blocking=True."
    if any(any_found(COPIES, stack) for stack in trainer.within("transfer")):
        copy_advice = _ACCELERATE
    return Claim(
        kind="sync_point",
        summary=f"{first.sync} at {first.location} makes the host and the GPU take turns, which "
        f"leaves the GPU idle {percent(waiting.fillable)} of the time.",
        cost=cost,
        margin=margin,
        speedup=speedup(min(expected.low, most - 0.01), min(expected.high, most)),  # It rounds up.
        location=first.location,
        evidence=evidence + gpu_evidence(summary),
        advice=[
            copy_advice if copies else _fix(first),
            "If the host needs the result, queue the next GPU work before reading it.",
            "The wait moves to the step's next sync, if it has one: remove that too.",
        ],
        taken_from=("costly_code",),
    )


def _fix(hot: Hot) -> str:
    return next((fix for mark, fix in _FIXES.items() if mark in hot.sync), _READ_LATER)


RULE = Rule(
    title="Costly GPU sync",
    judge=judge,
    # Python that needs the synced values has to go before the sync can.
    causes=(*TRAINER_LIMITS, "comm_bound", "host_bound"),
)
