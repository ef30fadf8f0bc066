"""The answer: findings where the evidence supports some, else healthy, starting or unknown."""

from typing import NamedTuple

from trainmon.analysis import patterns
from trainmon.analysis.cpu import CpuUse
from trainmon.analysis.phases import is_importing
from trainmon.analysis.profile import hot_lines, only
from trainmon.analysis.summary import Summary
from trainmon.analysis.trainer import TrainerTime
from trainmon.origin import origin_of
from trainmon.records.report import Finding, Phase, Verdict
from trainmon.records.tick import Stack
from trainmon.rules.findings import claims_of, findings_of
from trainmon.rules.support import WORTH_ACTING, Claim, cores, where
from trainmon.units import percent, size

_FEWEST_SECONDS, _FEWEST_SAMPLES = 2.0, 60
_FEWEST_STEPS, _LONG_ENOUGH_WITHOUT_THEM = 2, 8.0
_SUSPICIOUS = 0.15
_GPU_BUSY = 0.9
_WORKING = 0.05
_OTHERS_LOAD = 0.5
_OUTSIDE_THE_MODEL: dict[Phase, str] = {
    "checkpoint": "saving checkpoints",
    "validation": "validation",
    "logging": "logging",
    "compile": "compiling",
    "communication": "communication",
    "data": "getting batches",
}


class Diagnosis(NamedTuple):
    verdict: Verdict
    summary: str
    findings: list[Finding]


def diagnose(summary: Summary) -> Diagnosis:
    if early := _before_any_rule(summary):
        return early
    claims = claims_of(summary)
    if findings := findings_of(claims, summary):
        return Diagnosis(findings[0].kind, findings[0].summary, findings)
    if summary.trainer is None:
        return _unknown(_without_stacks(summary))
    doubt = _doubt(summary, summary.trainer, claims)
    return _unknown(doubt) if doubt else Diagnosis("healthy", _bound(summary, summary.trainer), [])


def _unknown(sentence: str) -> Diagnosis:
    return Diagnosis("unknown", sentence, [])


def _before_any_rule(summary: Summary) -> Diagnosis | None:
    trainer = summary.trainer
    if summary.stopped:
        return _unknown("The job is stopped, by Ctrl-Z or SIGSTOP.")
    refused = summary.stacks_problem is not None
    samples = trainer.samples if trainer else 0
    if summary.seconds < _FEWEST_SECONDS or (samples < _FEWEST_SAMPLES and not refused):
        if summary.ticks[-1].ended:
            return _unknown("The job ended before there were enough samples to judge it.")
        return _unknown(_without_stacks(summary) if refused else "Too few samples so far to judge.")
    if trainer is None:
        return None
    if summary.without_torch or not summary.has_stepped:
        return _not_stepping(summary, trainer)
    if summary.steps_seen < _FEWEST_STEPS and summary.seconds < _LONG_ENOUGH_WITHOUT_THEM:
        return _unknown(f"Too few steps so far to judge.{_time_goes(trainer)}")
    return None


def _not_stepping(summary: Summary, trainer: TrainerTime) -> Diagnosis:
    importing = sum(only(trainer.shares, is_importing).values()) >= 0.3
    if summary.without_torch and not importing:
        return _unknown(f"This process has not loaded PyTorch.{_time_goes(trainer)}")
    blocked = sum(each.blocked_on("file", "network") for each in summary.usage) / summary.seconds
    if (summary.cpu.used if summary.cpu else 0.0) + blocked < _WORKING:
        return _unknown(f"The job is idle, and no training step was seen.{_time_goes(trainer)}")
    card = summary.gpu.card
    holding = ""
    if card and card.job_memory and not summary.gpu.computing:
        holding = f" It holds {size(card.job_memory)} on GPU {card.latest.index}, which is idle."
    doing = " It is importing modules." if importing else _time_goes(trainer)
    return Diagnosis(
        "starting", f"The job is working, but no step was seen yet.{doing}{holding}", []
    )


def _time_goes(trainer: TrainerTime) -> str:
    lines = trainer.hot()
    return (
        f" It spends {percent(lines[0].share)} of its time in {where(lines[0])}." if lines else ""
    )


def _without_stacks(summary: Summary) -> str:
    return f"There are no stacks to find a cause in. {summary.stacks_problem}"


def _doubt(summary: Summary, trainer: TrainerTime, claims: list[Claim]) -> str | None:
    """Why a job with no finding still may not be called healthy."""
    gpu = summary.gpu
    if summary.steps_seen < 1:
        return f"No step finished in {summary.seconds:.0f} s.{_time_goes(trainer)}"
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


def _bound(summary: Summary, trainer: TrainerTime) -> str:
    gpu = summary.gpu
    if gpu.computing:
        sentence = f"No stall found: the GPU is busy {percent(gpu.load)} of the time."
        for sync in trainer.hot("sync", "transfer")[:1]:
            if sync.share >= WORTH_ACTING:
                sentence += f" The {percent(sync.share)} at {sync.location} only waits for it."
        return sentence
    on = f", on {cores(summary.cpu.used)}" if summary.cpu else ""
    in_model = percent(trainer.share(*patterns.MODEL_PHASES))
    sentence = f"No stall found: CPU compute sets the pace{on}, with {in_model} in the model."
    for hot in trainer.hot("other")[:1]:
        if hot.share >= 2 * WORTH_ACTING:
            sentence += f" Outside it, {percent(hot.share)} goes to {where(hot)}."
    return sentence
