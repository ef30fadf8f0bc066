"""The trainer waits for batches that the workers are still computing."""

from trainmon.analysis.summary import Summary
from trainmon.rules.loader_advice import remedy, worker_count
from trainmon.rules.support import Claim, capped_by_gpu, gain, gpu_evidence, line_shares, where
from trainmon.units import counted, percent, speed

_OWN_WORK = 0.4
_WORKING_WHILE_AWAITED = 0.7


def judge(summary: Summary) -> Claim | None:
    trainer, loading = summary.trainer, summary.loading
    if trainer is None or loading is None or not loading.workers:
        return None
    wait, computing = loading.trainer_share, 1 - loading.storage_share
    if computing < _OWN_WORK or loading.busy < _WORKING_WHILE_AWAITED * wait:
        return None
    cost, margin = (
        capped_by_gpu(summary, loading.saved_by_removing(computing)),
        trainer.margin(wait),
    )
    reads = {hot.location for hot in loading.hot_reads} if computing < 0.8 else set()
    hottest = next((hot for hot in loading.hot if hot.location not in reads), None)
    one = loading.workers == 1
    sentence = f"Training waits for data {percent(wait)} of the time."
    if hottest:
        sentence += f" The {'worker spends' if one else 'workers spend'} it in {where(hottest)}."
    evidence = [
        f"{counted(loading.workers, 'worker')}, loading "
        f"{percent(min(1.0, loading.busy / loading.workers))} of the time, and on a CPU for "
        f"{percent(loading.on_cpu)} of that.",
        *line_shares(loading.hot, "loading time"),
    ]
    if loading.activity:
        evidence.append(f"The largest part is {loading.activity}.")
    if loading.sleeping >= 0.2:
        evidence.append(f"{percent(loading.sleeping)} of loading time is spent in sleep calls.")
    if loading.storage.device_bytes_per_second is not None:
        evidence.append(
            f"Disk reads: {speed(loading.storage.device_bytes_per_second)}; waits on storage "
            f"take {percent(loading.storage_share)} of loading time."
        )
    return Claim(
        kind="slow_workers",
        summary=sentence,
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin),
        location=hottest.location if hottest else None,
        evidence=evidence + gpu_evidence(summary),
        advice=remedy(loading) + worker_count(summary, loading),
    )
