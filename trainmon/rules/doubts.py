"""Why a job with no finding still may not be called healthy."""

from trainmon.analysis import patterns
from trainmon.analysis.cpu import CpuUse
from trainmon.analysis.profile import hot_lines, only
from trainmon.analysis.summary import Summary
from trainmon.analysis.trainer import TrainerTime
from trainmon.origin import origin_of
from trainmon.records.report import Phase
from trainmon.records.tick import Stack
from trainmon.rules.support import WORTH_ACTING, Claim, cores, time_goes
from trainmon.units import percent

_FEWEST_SAMPLES = 60
_SUSPICIOUS = 0.15
_GPU_BUSY = 0.9
_OTHERS_LOAD = 0.5
_OUTSIDE_THE_MODEL: dict[Phase, str] = {
    "checkpoint": "saving checkpoints",
    "validation": "validation",
    "logging": "logging",
    "compile": "compiling",
    "communication": "communication",
    "data": "getting batches",
}


def doubt_of(summary: Summary, trainer: TrainerTime, claims: list[Claim]) -> str | None:
    gpu = summary.gpu
    if summary.pace.seen < 1:
        return f"No step finished in {summary.seconds:.0f} s.{time_goes(trainer)}"
    if trainer.samples < _FEWEST_SAMPLES:
        return "Too few samples so far to rule out a stall."
    if suspects := [claim for claim in claims if claim.cost >= _SUSPICIOUS]:
        return f"Too few samples to be sure of {max(suspects, key=lambda c: c.cost).kind}."
    if (gpu.own_load or 0.0) >= _GPU_BUSY:
        return None  # Hot lines are then only where the wait lands.
    if crowded := _crowded(summary.cpu):
        return crowded
    if unexplained := _unexplained(summary, trainer):
        return f"{unexplained} No rule explains that."
    if gpu.computing and gpu.own_load is None:
        why = "is not known" if gpu.load is None else "includes other processes' work"
        return f"No cause was found on the host, but the load of the job's GPU {why}."
    return None


def _crowded(cpu: CpuUse | None) -> str | None:
    """In a container, or under hidepid, the neighbours cannot be named."""
    if cpu is None or (cpu.trainer_queued or 0.0) < 2 * WORTH_ACTING:
        return None
    others = (cpu.busy_on(cpu.allowed) or 0.0) - cpu.used
    if others < _OTHERS_LOAD:
        return None
    return (
        f"The trainer waits for a core {percent(cpu.trainer_queued)} of the time, while work "
        f"that trainmon cannot name takes {cores(others)}."
    )


def _unexplained(summary: Summary, trainer: TrainerTime) -> str | None:
    code = trainer.code
    parts = {doing: trainer.within(phase) for phase, doing in _OUTSIDE_THE_MODEL.items()}
    if summary.loading and not summary.loading.workers:
        # Loading that is too cheap for workers is part of the computation. A slow sampler is not.
        parts["getting batches"] = only(trainer.within("data"), _in_a_sampler)
    parts["freeing memory"] = only(trainer.shares, lambda stack: code.tag(stack[-1]) == "collect")
    cpu = summary.cpu
    if cpu and not summary.gpu.computing:
        asleep = 1 - cpu.trainer_running - (cpu.trainer_queued or 0.0) - trainer.share("data")
        if min(asleep, trainer.share("other")) > 2 * WORTH_ACTING:
            parts["waiting"] = trainer.within("other")
        # A model written without modules has its forward here, but that is never half a step.
        elif trainer.share("other") > 0.5:
            parts["code outside the model"] = trainer.within("other")
    doing, stacks = max(parts.items(), key=lambda part: sum(part[1].values()))
    share = sum(stacks.values())
    if share - trainer.margin(share) < WORTH_ACTING:
        return None
    lines = hot_lines(stacks, code)
    at = f", at {lines[0].location}" if lines else ""
    return f"{percent(share)} of the time goes to {doing}{at}."


def _in_a_sampler(stack: Stack) -> bool:
    beneath = stack[len(patterns.callers_of("data", stack)) :]
    return not patterns.FETCH.found_in(beneath) and any(
        origin_of(frame.file) in ("user", "library") for frame in beneath
    )
