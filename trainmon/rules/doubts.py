"""Why a job with no finding still may not be called healthy."""

from typing import NamedTuple

from trainmon.analysis.host.cpu import CpuUse
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import hot_lines, only
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.rules.catalogue import RULES
from trainmon.rules.support import WORTH_ACTING, Claim, cores, time_goes
from trainmon.units import percent, timespan

_FEWEST_SAMPLES = 40
"""Independent ones. With as many, a stall of 30% looks suspicious 99 times in 100."""
SUSPICIOUS = 0.15
_GPU_BUSY, _MOSTLY = 0.9, 0.5
_OTHERS_LOAD = 0.5
_ASLEEP_IN_THE_MODEL = 0.3


class Doubt(NamedTuple):
    sentence: str
    needs_longer: bool


def doubt_of(
    summary: Summary, trainer: TrainerTime, claims: list[Claim], was_healthy: bool
) -> Doubt | None:
    """It takes more to unsettle a job that `was_healthy`, so that the verdict does not flicker."""
    if thin := _too_thin(summary, trainer, claims, was_healthy):
        return Doubt(thin, needs_longer=True)
    return Doubt(lack, needs_longer=False) if (lack := _lacking(summary, trainer)) else None


def _too_thin(
    summary: Summary, trainer: TrainerTime, claims: list[Claim], was_healthy: bool
) -> str | None:
    if once := _seen_once(summary):
        return once
    if summary.pace.seen < 1 and trainer.share("rollout", "generation") > _MOSTLY:
        return f"No update came in {summary.seconds:.0f} s of rollouts: watch for longer."
    if summary.pace.seen < 1:
        return (
            f"No step finished in {summary.seconds:.0f} s, so a step takes longer than that: watch "
            f"for longer.{time_goes(trainer)}"
        )
    if trainer.samples < _FEWEST_SAMPLES and not was_healthy:
        return "Too few samples so far to rule out a stall."
    if not was_healthy and (suspects := [claim for claim in claims if claim.cost >= SUSPICIOUS]):
        return f"Too few samples to be sure of {max(suspects, key=lambda c: c.cost).kind}."
    aside = only(trainer.within("other"), lambda stack: not trainer.reader.feeds_backward(stack))
    if (share := sum(aside.values())) > 2 * SUSPICIOUS and not summary.gpu.computing:
        at = "".join(f", at {hot.location}" for hot in hot_lines(aside, trainer.code)[:1])
        return (
            f"{percent(share)} of the time went to code outside the model{at}. Watch longer to see "
            "whether that recurs."
        )
    return None


def _lacking(summary: Summary, trainer: TrainerTime) -> str | None:
    gpu = summary.gpu
    if silent := next((card for card in gpu.own if card.latest.trouble), None):
        return f"No cause was found on the host, but {silent.name} does not answer."
    if (gpu.own_load or 0.0) >= _GPU_BUSY:
        return None  # Hot lines are then only where the wait lands.
    if crowded := _crowded(summary.host.cpu):
        return crowded
    if unexplained := _unexplained(summary, trainer):
        return f"{unexplained} trainmon cannot see who is being waited for."
    if not gpu.computing and (asleep := _asleep_in_the_model(summary, trainer)):
        return f"{asleep} It may wait for a device or a library that trainmon cannot see."
    if gpu.computing and gpu.own_load is None:
        why = "is not known" if gpu.load is None else "includes other processes' work"
        return f"No cause was found on the host, but the load of the job's GPU {why}."
    return None


def _seen_once(summary: Summary) -> str | None:
    for kind, stall in summary.stalls.items():
        if stall.cost - stall.margin >= WORTH_ACTING and (kind == "recompile" or not stall.recurs):
            at = f", at {stall.lines[0].location}" if stall.lines else ""
            seconds = timespan(sum(each.seconds for each in stall.episodes))
            return (
                f"{seconds} went to {RULES[kind].pause}{at}. "
                "Watch longer to see whether that recurs."
            )
    return None


def _crowded(cpu: CpuUse | None) -> str | None:
    """In a container, or under hidepid, the neighbours cannot be named."""
    if cpu is None or (cpu.trainer_queued or 0.0) < 2 * WORTH_ACTING:
        return None
    others = (cpu.busy_on(cpu.allowed) or 0.0) - cpu.used - cpu.peers
    if others < _OTHERS_LOAD:
        return None
    return (
        f"The trainer waits for a core {percent(cpu.trainer_queued)} of the time, while work "
        f"that trainmon cannot name takes {cores(others)}."
    )


def _asleep_in_the_model(summary: Summary, trainer: TrainerTime) -> str | None:
    """It may wait for a library's own exchange, or for a device that NVML does not know."""
    usage, wait = summary.host.trainer_usage, summary.host_wait
    if usage is None:
        return None
    awake = (max(usage.running, usage.cpu) + (usage.queued or 0.0)) / usage.seconds
    asleep = trainer.share(*patterns.MODEL_PHASES) - awake
    if wait and summary.ticks[-1].rank:
        asleep -= max(0.0, wait.share - trainer.share("communication"))
    if asleep < _ASLEEP_IN_THE_MODEL:
        return None
    return f"The trainer sleeps within the model {percent(asleep)} of the time.{time_goes(trainer)}"


def _unexplained(summary: Summary, trainer: TrainerTime) -> str | None:
    code = trainer.code
    # Loading that is too cheap for workers is part of the computation.
    parts = {
        # Between ranks, that is judged for the job as a whole.
        "communication": {} if summary.ticks[-1].rank else trainer.within("communication"),
        "waiting for batches": {
            stack: share
            for doing, shares in summary.loader.data_time.items()
            if doing not in ("loading", "sampling")
            and (summary.loader.workers.group or doing != "receiving")
            for stack, share in shares.items()
        },
    }
    doing, stacks = max(parts.items(), key=lambda part: sum(part[1].values()))
    share = sum(stacks.values())
    if share - trainer.margin(share) < WORTH_ACTING:
        return None
    lines = hot_lines(stacks, code)
    at = f", at {lines[0].location}" if lines else ""
    return f"{percent(share)} of the time goes to {doing}{at}."
