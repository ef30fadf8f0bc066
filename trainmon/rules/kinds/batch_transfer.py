"""Finished batches are slow to reach the trainer: to pack, send, receive or pin."""

from trainmon.analysis.profile import hot_lines
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence
from trainmon.units import percent, size

_MUCH_THROUGH_THE_PIPE = 1 << 20


def judge(summary: Summary) -> Claim | None:
    trainer, loading = summary.trainer, summary.loading
    if trainer is None or loading is None or not loading.handover:
        return None
    share, receiving = loading.handover, summary.data_time.get("receiving", {})
    cost, margin = capped_by_gpu(summary, share), trainer.margin(share)
    lines = hot_lines(receiving or trainer.within("data"), trainer.code)
    location = lines[0].location if lines else None
    evidence = [f"The trainer spends {percent(sum(receiving.values()))} receiving batches."]
    if summary.workers.sending >= 0.05:
        evidence.append(f"A worker spends {percent(summary.workers.sending)} packing and sending.")
    advice = "Return a few large tensors a batch: each one is handed over separately."
    usage, steps = summary.trainer_usage, summary.pace.steps
    if usage and usage.read_bytes and steps and steps.per_second:
        each = usage.read_bytes / usage.seconds / steps.per_second
        if each >= _MUCH_THROUGH_THE_PIPE:
            evidence.append(f"The trainer reads {size(each)} a step, as when batches are pickled.")
            advice = "Return tensors, which travel by shared memory, in place of arrays and lists."
    return Claim(
        kind="batch_transfer",
        summary=f"Passing finished batches from the workers takes {percent(share)} of the time"
        + (f", at {location}." if location else "."),
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin, beside=True),
        location=location,
        evidence=evidence + gpu_evidence(summary),
        advice=[advice, "Keep images as uint8 until they are on the device."],
    )
