"""What could still speed up a job that has no stall. Each rests on something that was read."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from trainmon.analysis.model.summary import ModelSummary
from trainmon.analysis.stacks.patterns import MODEL_PHASES
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.rules import model_advice
from trainmon.rules.gain import removing
from trainmon.rules.settings import name_of
from trainmon.rules.support import WORTH_ACTING
from trainmon.schema.model import Settings
from trainmon.schema.report import Action, Opportunity, OpportunityKind, Verdict
from trainmon.units import counted, percent, size

_MOST = 5  # Nobody tries more at once.
_WORTH_TRYING = 0.05  # Of the time. A smaller gain is lost in the noise of trying it.
_USUAL_GAIN_OF_TENSOR_CORES = 1.5  # Only to rank them, since trainmon cannot predict it.
_MEMORY_TO_SPARE = 0.4  # The most that it may hold now, if its activations are to double or more.
_LARGE_OPERATIONS = 0.15  # Of the time. With more of it in Python, they are too small to divide.
_LAUNCHING = 0.6  # Of its time in the model. A trainer that runs for less waits for something else.
_MOSTLY_THE_MODEL = 0.7  # Of the time. The rest gains nothing from threads.
_MOST_GROWTH = 4  # Times today's threads. One window says nothing of scaling beyond that.
_AMPERE_OR_LATER = re.compile(
    r"\b(G?[ABH]\d{2,3}G?|L\d{1,2}S?|RTX (A\d|PRO|[345]0[5-9]0)\w*|Ada)\b"
)
_VOLTA_OR_TURING = re.compile(r"\b(V100S?|T4|RTX 20[6-8]0|Quadro RTX|TITAN (V|RTX))\b")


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


def _offer(kind: OpportunityKind, action: Action, evidence: list[str], price: str) -> Opportunity:
    return Opportunity(
        kind=kind,
        text=action.text,
        setting=action.setting,
        value=action.value,
        speedup=action.speedup,
        evidence=evidence,
        price=price,
    )


def _mixed_precision(job: _Job) -> Opportunity | None:
    card = job.busy_card
    if not card or job.settings.precision != "float32":
        return None
    has_bfloat16 = _AMPERE_OR_LATER.search(card) is not None
    if not (has_bfloat16 or _VOLTA_OR_TURING.search(card)):
        return None
    short, dtype = ("bf16", "bfloat16") if has_bfloat16 else ("fp16", "float16")
    if job.model.reading.options:
        action = Action(f"Set {short}=True.", short, True)
    elif setting := name_of(job.summary, "precision"):
        value = "bf16-mixed" if has_bfloat16 else "16-mixed"
        action = Action(f'Set {setting}="{value}".', setting, value)
    else:
        text = f'Run forward and the loss under torch.autocast("cuda", dtype=torch.{dtype})'
        text += "." if has_bfloat16 else ", with a GradScaler."
        action = Action(text, "torch.autocast", dtype)
    evidence = [f"The model computes in float32 without autocast, and the {card} has tensor cores."]
    evidence += _tensor_cores(job)
    return _offer("mixed_precision", action, evidence, "Numerics: check that the loss still falls.")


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
    if not (card and _AMPERE_OR_LATER.search(card) and settings.precision == "float32"):
        return None
    # Convolutions use TF32 by default.
    traits = job.model.reading.traits
    if settings.tf32 is not False or ("convolutions" in traits and "sequences" not in traits):
        return None
    if job.model.reading.options:
        action = Action("Set tf32=True.", "tf32", True)
    else:
        setting = "torch.set_float32_matmul_precision"
        action = Action(f'Call {setting}("high").', setting, "high")
    evidence = [f"TF32 is off, so float32 matrix products do not use the {card}'s tensor cores."]
    evidence += _tensor_cores(job)
    return _offer("tf32", action, evidence, "Numerics: products keep 10 bits of mantissa, not 23.")


def _attention(job: _Job) -> Opportunity | None:
    reading = job.model.reading
    # On a CPU, dropout sends SDPA to the same arithmetic.
    if job.settings.attention != "eager" or "sdpa" not in reading.traits or not job.busy_card:
        return None
    text = 'Load the model with attn_implementation="sdpa".'
    evidence = [f"{reading.name} uses eager attention, and its class supports SDPA."]
    price = "The attention weights can no longer be returned."
    return _offer("attention", Action(text, "attn_implementation", "sdpa"), evidence, price)


def _padding(job: _Job) -> Opportunity | None:
    if not (padding := job.model.padding):
        return None
    scaling = model_advice.time_by_length(job.summary, job.model, padding)
    actions = model_advice.unpadding(job.model, padding, scaling)
    if not actions or scaling * (padding.share - job.model.padding_margin) < _WORTH_TRYING:
        return None
    price = "Batches are less random, and their shapes vary."
    return _offer("padding", actions[0], model_advice.padding_evidence(job.model, padding), price)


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
    return _offer("fused_optimizer", action, evidence, "Numerics: the last bits may differ.")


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
    if reading.options:
        action = Action("Set gradient_checkpointing=False.", "gradient_checkpointing", False, gain)
    else:
        text = "Turn activation checkpointing off, or use it on fewer layers."
        action = Action(text, speedup=gain)
    evidence = [
        f"Recomputation {seen}.",
        f"The job holds {size(pool.held)}, with {size(free)} free.",
    ]
    price = "Memory: all activations are kept until backward, which may be more than is free."
    return _offer("recomputation", action, evidence, price)


def _compile(job: _Job) -> Opportunity | None:
    idle, cpu = job.summary.gpu.idle, job.summary.host.cpu
    if not (job.model.on_cuda and job.settings.compiled is False and idle and cpu):
        return None
    in_model = job.trainer.share(*MODEL_PHASES)
    unexplained = idle - (1 - in_model) - job.summary.gpu.margin
    if unexplained < WORTH_ACTING or cpu.used < _LAUNCHING * in_model:
        return None
    if job.model.reading.options:
        action = Action("Set torch_compile=True.", "torch_compile", True)
    else:
        action = Action("Wrap the model in torch.compile.", "torch.compile", True)
    evidence = [f"The GPU idles {percent(idle)} of the time while the host launches its kernels."]
    return _offer("compile", action, evidence, "Start-up: compiling, and again for new shapes.")


def _cudnn_benchmark(job: _Job) -> Opportunity | None:
    reading, settings = job.model.reading, job.settings
    if not (job.busy_card and "convolutions" in reading.traits and reading.fixed_shapes):
        return None
    if settings.cudnn_benchmark is not False or settings.deterministic:
        return None
    setting = "torch.backends.cudnn.benchmark"
    evidence = ["The model has convolutions, its inputs keep their shape, and the setting is off."]
    price = "Start-up: cuDNN tries its kernels for each new shape, and runs may differ."
    action = Action(f"Set {setting} = True.", setting, True)
    return _offer("cudnn_benchmark", action, evidence, price)


def _deterministic(job: _Job) -> Opportunity | None:
    if not (job.busy_card and job.settings.deterministic):
        return None
    setting = "torch.use_deterministic_algorithms"
    evidence = ["Deterministic mode is on, which rules out some faster kernels."]
    price = "Numerics: runs are no longer the same bit for bit."
    action = Action(f"Call {setting}(False).", setting, False)
    return _offer("deterministic", action, evidence, price)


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
    action = Action(f"Call torch.set_num_threads({wanted}).", "torch.set_num_threads", wanted, gain)
    evidence = [f"torch may use {counted(threads, 'thread')}, and {cpu.idle:.1f} cores are idle."]
    return _offer("threads", action, evidence, "Those cores are no longer free for other work.")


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
)
