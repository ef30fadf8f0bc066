"""What could still speed up a job that has no stall. Each rests on something that was read."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from trainmon.analysis.model.summary import ModelSummary
from trainmon.analysis.stacks.patterns import MODEL_PHASES
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.frameworks.catalogue import TO_SDPA
from trainmon.frameworks.dialect import Change
from trainmon.rules import model_advice
from trainmon.rules.actions import action_of, dialect_of, finished
from trainmon.rules.gain import removing
from trainmon.rules.support import WORTH_ACTING
from trainmon.rules.worker_advice import keep_workers
from trainmon.schema.model import Settings
from trainmon.schema.report import Action, Opportunity, OpportunityKind, Speedup, Verdict
from trainmon.units import counted, percent, size, timespan

_MOST = 5  # Nobody tries more at once.
_WORTH_TRYING = 0.05  # Of the time. A smaller gain is lost in the noise of trying it.
_USUAL_GAIN_OF_TENSOR_CORES = 1.5  # Only to rank them, since trainmon cannot predict it.
_MEMORY_TO_SPARE = 0.4  # The most that it may hold now, if its activations are to double or more.
_LARGE_OPERATIONS = 0.15  # Of the time. With more of it in Python, they are too small to divide.
_LAUNCHING = 0.6  # Of its time in the model. A trainer that runs for less waits for something else.
_MOSTLY_THE_MODEL = 0.7  # Of the time. The rest gains nothing from threads.
_MOST_GROWTH = 4  # Times today's threads. One window says nothing of scaling beyond that.


class _Job(NamedTuple):
    summary: Summary
    model: ModelSummary
    trainer: TrainerTime

    @property
    def settings(self) -> Settings:
        return self.model.reading.settings

    @property
    def busy_card(self) -> str | None:
        """Its name, if its kernels take enough of the time for faster ones to matter."""
        gpu = self.summary.gpu
        busy = self.model.on_cuda and (gpu.own_load or 0.0) >= 1 / 2
        return gpu.card.latest.name if gpu.card and busy else None


def opportunities_of(summary: Summary, verdict: Verdict) -> list[Opportunity]:
    """Those without a gain keep the order of `_FINDERS`, and on a GPU they are the larger."""
    if verdict != "healthy" or not (summary.model and summary.trainer):
        return []
    job = _Job(summary, summary.model, summary.trainer)
    found = [each for find in _FINDERS if (each := find(job))]
    return sorted(found, key=lambda each: -_promise(each))[:_MOST]


def _promise(opportunity: Opportunity) -> float:
    if gain := opportunity.speedup:
        return math.sqrt(gain.low * gain.high)
    return _USUAL_GAIN_OF_TENSOR_CORES if opportunity.kind in ("mixed_precision", "tf32") else 1.0


def _offer(kind: OpportunityKind, action: Action | None, evidence: list[str]) -> Opportunity | None:
    if action is None:
        return None
    fields = structs.asdict(structs.replace(finished(action), price=action.price or ""))
    shared = {name: fields[name] for name in Opportunity.__struct_fields__ if name in fields}
    return Opportunity(kind=kind, evidence=evidence, **shared)


def _priced(
    job: _Job, change: Change | None, price: str, gain: Speedup | None = None
) -> Action | None:
    """A price that begins with "Numerics" has that effect."""
    if change is None:
        return None
    effect = "numerics" if price.startswith("Numerics") else change.effect
    return action_of(job.summary, replace(change, effect=effect, price=price), gain)


def _mixed_precision(job: _Job) -> Opportunity | None:
    card = job.busy_card
    if job.settings.precision != "float32" or "complex" in job.model.reading.traits:
        return None
    evidence = [f"The model computes in float32 without autocast, and the {card} has tensor cores."]
    action = model_advice.half_precision(job.summary, card)
    return _offer("mixed_precision", action, evidence + _tensor_cores(job))


def _tensor_cores(job: _Job) -> list[str]:
    card = job.summary.gpu.card
    if card is None or card.flop_utilization is None:
        return []
    return [
        f"{card.name} is busy {percent(card.load)} of the time, but its tensor cores "
        f"{percent(card.tensor_activity)}: FLOP utilization is {percent(card.flop_utilization)}."
    ]


def _tf32(job: _Job) -> Opportunity | None:
    card, settings = job.busy_card, job.settings
    if not (card and model_advice.has_bfloat16(card) and settings.precision == "float32"):
        return None
    # Convolutions use TF32 by default.
    traits = job.model.reading.traits
    if settings.tf32 is not False or ("convolutions" in traits and "sequences" not in traits):
        return None
    price = "Numerics: products keep 10 bits of mantissa, not 23."
    evidence = [f"TF32 is off, so float32 matrix products do not use the {card}'s tensor cores."]
    action = _priced(job, dialect_of(job.summary).tf32(), price)
    return _offer("tf32", action, evidence + _tensor_cores(job))


def _attention(job: _Job) -> Opportunity | None:
    reading = job.model.reading
    # On a CPU, dropout sends SDPA to the same arithmetic.
    if job.settings.attention != "eager" or "sdpa" not in reading.traits or not job.busy_card:
        return None
    evidence = [f"{reading.name} uses eager attention, and its class supports SDPA."]
    price = "Numerics: the last bits may differ, and attention weights can no longer be returned."
    return _offer("attention", _priced(job, TO_SDPA, price), evidence)


def _padding(job: _Job) -> Opportunity | None:
    if not (padding := job.model.padding):
        return None
    scaling = model_advice.time_by_length(job.summary, job.model, padding)
    actions = model_advice.unpadding(job.summary, job.model, padding, scaling)
    if not actions or scaling * (padding.share - job.model.padding_margin) < _WORTH_TRYING:
        return None
    return _offer("padding", actions[0], model_advice.padding_evidence(job.model, padding))


def _fused_optimizer(job: _Job) -> Opportunity | None:
    share = sum(job.model.update.values())
    margin = job.trainer.margin(share)
    gain = model_advice.gain_of_fusing(share, margin) if job.model.on_cpu else None
    action = model_advice.fusing(job.summary, job.model, gain)
    if action is None or (job.model.on_cpu and share - margin < _WORTH_TRYING):
        return None
    evidence = [f"{job.settings.optimizer} is not fused."]
    if job.model.on_cpu:
        evidence.append(f"The update takes {percent(share)} of the time.")
    return _offer("fused_optimizer", action, evidence)


def _recomputation(job: _Job) -> Opportunity | None:
    reading, pools = job.model.reading, job.summary.host.pools
    names = ("gpu",) if job.model.on_cuda else ("host", "cgroup") if job.model.on_cpu else ()
    pool = min((p for p in pools if p.name in names), key=lambda p: p.size - p.used, default=None)
    if not (job.settings.activation_checkpointing and pool):
        return None
    free = pool.size - pool.used
    if pool.held > _MEMORY_TO_SPARE * (pool.held + free):
        return None
    if job.model.on_cpu:
        share = sum(job.model.recomputation.values())
        margin = job.trainer.margin(share)
        if share - margin < _WORTH_TRYING:
            return None
        # Keeping activations costs time too, while the wrappers' own time goes unseen.
        gain, seen = removing(share, (0.7, 1.15), margin), f"takes {percent(share)} of the time"
    else:
        gain, part = None, percent(reading.checkpointed_looks / max(1, reading.looks))
        seen = f"repeats layers in which the host spends {part} of forward"
    evidence = [
        f"Recomputation {seen}.",
        f"The job holds {size(pool.held)}, with {size(free)} free.",
    ]
    price = "Memory: all activations are kept until backward, which may be more than is free."
    change = dialect_of(job.summary).keep_activations(reading.wrappers)
    return _offer("recomputation", _priced(job, change, price, gain), evidence)


def _compile(job: _Job) -> Opportunity | None:
    idle, cpu = job.summary.gpu.idle, job.summary.host.cpu
    if not (job.model.on_cuda and job.settings.compiled is False and idle and cpu):
        return None
    in_model = job.trainer.share(*MODEL_PHASES)
    unexplained = idle - (1 - in_model) - job.summary.gpu.margin
    if unexplained < WORTH_ACTING or cpu.used < _LAUNCHING * in_model:
        return None
    evidence = [f"The GPU idles {percent(idle)} of the time while the host launches its kernels."]
    price = "Numerics: the last bits may differ. Compiling takes time, and again for new shapes."
    return _offer("compile", _priced(job, dialect_of(job.summary).compile(), price), evidence)


def _cudnn_benchmark(job: _Job) -> Opportunity | None:
    reading, settings = job.model.reading, job.settings
    if not (job.busy_card and "convolutions" in reading.traits and reading.fixed_shapes):
        return None
    if settings.cudnn_benchmark is not False or settings.deterministic:
        return None
    setting = "torch.backends.cudnn.benchmark"
    evidence = ["The model has convolutions, its inputs keep their shape, and the setting is off."]
    price = "Numerics: runs may differ, as cuDNN tries its kernels for each new shape."
    change = Change({setting: True}, words=f"set {setting} = True")
    return _offer("cudnn_benchmark", _priced(job, change, price), evidence)


def _deterministic(job: _Job) -> Opportunity | None:
    if not (job.busy_card and job.settings.deterministic):
        return None
    setting = "torch.use_deterministic_algorithms"
    evidence = ["Deterministic mode is on, which rules out some faster kernels."]
    price = "Numerics: runs are no longer the same bit for bit."
    change = Change({setting: False}, words=f"call {setting}(False)")
    return _offer("deterministic", _priced(job, change, price), evidence)


def _threads(job: _Job) -> Opportunity | None:
    threads, cpu = job.settings.threads, job.summary.host.cpu
    if not (job.model.on_cpu and threads and cpu) or job.summary.in_a_group:
        return None
    in_model, held = job.trainer.share(*MODEL_PHASES), job.trainer.gil_share(*MODEL_PHASES)
    free = math.floor(cpu.idle + 0.25)  # Daemons take a little of an idle core.
    wanted = min(threads + free, math.floor(cpu.capacity), _MOST_GROWTH * threads)
    large = held is not None and held <= _LARGE_OPERATIONS and in_model >= _MOSTLY_THE_MODEL
    if held is None or not large or wanted < threads + threads / 2:
        return None
    # Operations that memory limits gain only a part of what their threads promise.
    gain = removing((in_model - held) * (1 - threads / wanted), (0.3, 1.0))
    change = Change(
        {"torch.set_num_threads": wanted}, words=f"call torch.set_num_threads({wanted})"
    )
    evidence = [f"torch may use {counted(threads, 'thread')}, and {cpu.idle:.1f} cores are idle."]
    price = "Those cores are no longer free for other work."
    return _offer("threads", _priced(job, change, price, gain), evidence)


def _persistent_workers(job: _Job) -> Opportunity | None:
    """A loader starts one worker after another, so their birth times show how long that takes."""
    loader, epoch = job.summary.pace.loader, job.summary.pace.epoch
    births = sorted(each.latest.started for each in job.summary.loader.workers.group)
    if not (loader and epoch and epoch.seconds) or loader.persistent_workers is not False:
        return None
    if len(births) < 2 or len(births) != loader.num_workers:
        return None
    seconds = (births[-1] - births[0]) * len(births) / (len(births) - 1)
    share = seconds / (seconds + epoch.seconds)
    if share < _WORTH_TRYING:
        return None
    action = keep_workers(job.summary, removing(share, (0.8, 1.2)))
    evidence = [f"Starting this epoch's {len(births)} workers took about {timespan(seconds)}."]
    price = "Memory: the workers keep theirs between epochs."
    action = action and structs.replace(action, price=action.price or price)
    return _offer("persistent_workers", action, evidence)


_FINDERS: tuple[Callable[[_Job], Opportunity | None], ...] = (
    _mixed_precision,
    _tf32,
    _padding,
    _recomputation,
    _attention,
    _compile,
    _deterministic,
    _cudnn_benchmark,
    _fused_optimizer,
    _threads,
    _persistent_workers,
)
