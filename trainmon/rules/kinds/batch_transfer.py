"""Finished batches are slow to reach the trainer: to pack, send, receive, pin or copy."""

from trainmon.analysis.gpu.waiting import counts_as_load
from trainmon.analysis.stacks.profile import hot_lines
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import edit
from trainmon.rules.gain import gain, narrowed
from trainmon.rules.rule import TRAINER_LIMITS, Rule
from trainmon.rules.support import (
    WORTH_ADDING,
    Claim,
    capped_by_gpu,
    gpu_evidence,
    link_evidence,
    workers_set_the_pace,
)
from trainmon.rules.worker_advice import no_pinning, no_workers
from trainmon.schema.report import Action
from trainmon.units import percent, size

_MUCH_THROUGH_THE_PIPE = 1 << 20  # Bytes a step. The handles of shared tensors are far smaller.
_FILLS_THE_LINK = 0.7  # While it copies, a link is slower only from pageable memory or in pieces.
_IMAGE_AXES = 4  # Batch, channel, height and width.


def judge(summary: Summary) -> Claim | None:
    claims = filter(None, (_handover(summary), _copies(summary)))
    return max(claims, key=lambda claim: claim.cost, default=None)


def _copies(summary: Summary) -> Claim | None:
    trainer, waiting, link = summary.trainer, summary.gpu_time.waiting, summary.gpu_time.link
    if trainer is None or waiting is None or not waiting.copying or workers_set_the_pace(summary):
        return None
    cost, margin = waiting.copying, waiting.copying_margin
    lines = trainer.hot("transfer")
    longest = cost
    if link and counts_as_load(summary.gpu, link):
        longest = max(cost, trainer.share("transfer"))
    fills = link is not None and (link.busy or 0.0) >= _FILLS_THE_LINK * longest
    what = "saturate its PCIe link for" if fills else "take"
    advice = [
        "Send fewer bytes: keep images as uint8, and convert them on the GPU.",
        "Copy the next batch on a second stream while the model runs, or keep the data on the GPU.",
    ]
    if not fills:
        is_pinned = summary.pace.loader and summary.pace.loader.pin_memory
        pinning = "" if is_pinned else ", from pinned memory (pin_memory=True)"
        advice.insert(0, f"Copy a few large tensors{pinning}.")
    within_idle = cost <= (summary.gpu.idle or 0.0) + margin
    return Claim(
        kind="batch_transfer",
        summary=f"Copies to and from the GPU {what} {percent(cost)} of the time"
        + (f", at {lines[0].location}." if lines else "."),
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin, workers_bound=True, gpu_bound=within_idle),
        location=lines[0].location if lines else None,
        evidence=link_evidence(summary) + gpu_evidence(summary),
        advice=advice,
    )


def _handover(summary: Summary) -> Claim | None:
    trainer, loading = summary.trainer, summary.loader.loading
    if trainer is None or loading is None or not loading.handover:
        return None
    share, receiving = loading.handover, summary.loader.data_time.get("receiving", {})
    cost, margin = capped_by_gpu(summary, share), trainer.margin(share)
    lines = hot_lines(receiving or trainer.within("data"), trainer.code)
    location = lines[0].location if lines else None
    evidence = [f"The trainer spends {percent(sum(receiving.values()))} receiving batches."]
    if (sending := summary.loader.workers.sending) >= WORTH_ADDING:
        evidence.append(f"A worker spends {percent(sending)} packing and sending.")
    advice = "Return a few large tensors per batch: each one is handed over separately."
    usage, steps = summary.host.trainer_usage, summary.pace.steps
    if usage and usage.read_bytes and steps and steps.per_second:
        each = usage.read_bytes / usage.seconds / steps.per_second
        if each >= _MUCH_THROUGH_THE_PIPE:
            evidence.append(f"The trainer reads {size(each)} a step, as when batches are pickled.")
            advice = "Return tensors, which travel by shared memory, in place of arrays and lists."
    removed = gain(summary, cost, margin, beside=True)
    actions: list[Action] = [*filter(None, [no_workers(summary)])]
    if loading.awaits_pinning:
        evidence.append("The thread that pins them never rests: it walks every object in a batch.")
        actions += no_pinning(summary, narrowed(summary, removed))
    actions.append(edit(advice, gain=narrowed(summary, gain(summary, cost, margin))))
    return Claim(
        kind="batch_transfer",
        summary=f"Passing finished batches from the workers takes {percent(share)} of the time"
        + (f", at {location}." if location else "."),
        cost=cost,
        margin=margin,
        speedup=removed,
        location=location,
        evidence=evidence + gpu_evidence(summary),
        advice=[*actions, *_for_images(summary)],
    )


def _for_images(summary: Summary) -> list[str]:
    batch = summary.model.batch if summary.model else None
    images = batch is None or any(len(each.shape) >= _IMAGE_AXES for each in batch.tensors)
    return ["Keep images as uint8 until they are on the device."] if images else []


RULE = Rule(
    title="Slow hand-over of batches",
    judge=judge,
    rows="loader",
    phases=("data", "transfer"),
    causes=(*TRAINER_LIMITS, "comm_bound", "gpu_degraded"),
)
