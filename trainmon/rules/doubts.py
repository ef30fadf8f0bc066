"""Why a job with no finding still may not be called healthy."""

from typing import NamedTuple

from trainmon.analysis.host.cpu import CpuUse
from trainmon.analysis.ledger.bookings import by_stack, total
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import hot_lines
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.rules.catalogue import RULES
from trainmon.rules.model_advice import FUSING_REMOVES
from trainmon.rules.support import WORTH_NO_MENTION, capped_by_gpu, cores, time_goes
from trainmon.rules.verdict import still_in_doubt
from trainmon.schema.loss import Loss
from trainmon.units import duration, percent, timespan

_FEWEST_SAMPLES = 40  # Independent ones. With fewer, the margins' formula is not to be trusted.
_GPU_BUSY = 0.9  # The host's lines are then only where the wait for the GPU lands.
_OTHERS_LOAD = 0.5  # Cores. A host's daemons take less.
_ASLEEP_IN_THE_MODEL = 0.3  # The samples and the scheduler disagree by less on code that computes.


class Doubt(NamedTuple):
    sentence: str
    needs_longer: bool


def doubt_of(
    summary: Summary, trainer: TrainerTime, losses: list[Loss], was_healthy: bool
) -> Doubt | None:
    """It takes more to unsettle a job that `was_healthy`, so that the verdict does not flicker."""
    thin = _seen_once(summary, was_healthy) or _too_thin(summary, trainer, was_healthy)
    if not thin and (loss := still_in_doubt(losses, was_healthy)):
        thin = f"Too few samples to be sure of {loss.kind}: {loss.finding.summary}"
    if thin:
        return Doubt(thin, needs_longer=True)
    if summary.ledger.is_paused:
        return None
    if lack := _lacking(summary, trainer):
        return Doubt(lack, needs_longer=False)
    return _unpriced(summary, trainer, losses, was_healthy)


def _seen_once(summary: Summary, was_healthy: bool) -> str | None:
    once = {
        a: e for a, e in summary.ledger.entries.items() if a.kind == "recompile" or not e.recurs
    }
    for account, entry in sorted(once.items(), key=lambda item: -item[1].cost)[:1]:
        if entry.cost + entry.margin * (not was_healthy) >= WORTH_NO_MENTION:
            lines = hot_lines(by_stack(entry.bookings), summary.code)
            at = "".join(f", at {hot.location}" for hot in lines[:1])
            seconds = timespan(sum(each.seconds for each in entry.episodes))
            pause = RULES[account.kind].pause
            return f"{seconds} went to {pause}{at}. Watch longer to see whether that recurs."
    return None


def _too_thin(summary: Summary, trainer: TrainerTime, was_healthy: bool) -> str | None:
    if summary.pace.seen < 1 and not summary.ledger.is_paused:
        return (
            f"No step finished in {duration(summary.seconds)}, so a step takes longer than that: "
            f"watch for longer.{time_goes(trainer)}"
        )
    if trainer.samples < _FEWEST_SAMPLES and not was_healthy:
        return "Too few samples so far to rule out a stall."
    # The model is found in its forward pass, which may be too brief to have been caught.
    updating = capped_by_gpu(summary, trainer.share("optimizer"))
    if summary.model is None and min(FUSING_REMOVES) * updating >= WORTH_NO_MENTION:
        return f"The update takes {percent(updating)} of the time, and its settings were not read."
    return None


def _unpriced(
    summary: Summary, trainer: TrainerTime, losses: list[Loss], was_healthy: bool
) -> Doubt | None:
    """The step's own rows that do not train, as far as no rule has put a price on them."""
    between_ranks = summary.ticks[-1].rank is not None  # That is judged for the job as a whole.
    phases = ("data",) if between_ranks else ("data", "communication")
    rows = [each for each in summary.ledger.steps if each.phase in phases]
    priced = sum(each.cost for each in losses if RULES[each.kind].rows == "loader")
    share = capped_by_gpu(summary, total(rows)) - priced
    if share + trainer.margin(share) * (not was_healthy) < WORTH_NO_MENTION:
        return None
    at = "".join(f", at {hot.location}" for hot in hot_lines(by_stack(rows), summary.code)[:1])
    waits = total(each for each in rows if each.phase == "data") > total(rows) / 2
    doing = "waiting for batches" if waits else "communication"
    sentence = f"{percent(total(rows))} of the time goes to {doing}{at}."
    unsure = share - trainer.margin(share) < WORTH_NO_MENTION
    return Doubt(f"{sentence} trainmon cannot see who is being waited for.", unsure)


def _lacking(summary: Summary, trainer: TrainerTime) -> str | None:
    gpu = summary.gpu
    if silent := next((card for card in gpu.own if card.latest.trouble), None):
        return f"No cause was found on the host, but {silent.name} does not answer."
    if (gpu.own_load or 0.0) >= _GPU_BUSY:
        return None
    if crowded := _crowded(summary.host.cpu):
        return crowded
    if not gpu.computing and (asleep := _asleep_in_the_model(summary, trainer)):
        return f"{asleep} It may wait for a device or a library that trainmon cannot see."
    if gpu.computing and gpu.own_load is None:
        why = "is not known" if gpu.load is None else "includes other processes' work"
        return f"No cause was found on the host, but the load of the job's GPU {why}."
    return None


def _crowded(cpu: CpuUse | None) -> str | None:
    """In a container, or under hidepid, the neighbours cannot be named."""
    if cpu is None or (cpu.trainer_queued or 0.0) < WORTH_NO_MENTION:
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
    if (cpu := summary.host.cpu) and cpu.quota:
        awake += cpu.ours  # What we use of its quota stops it, which looks like sleep.
    asleep = trainer.share(*patterns.MODEL_PHASES) - awake
    if wait and summary.ticks[-1].rank:
        asleep -= max(0.0, wait.share - trainer.share("communication"))
    if asleep < _ASLEEP_IN_THE_MODEL:
        return None
    return f"The trainer sleeps within the model {percent(asleep)} of the time.{time_goes(trainer)}"
