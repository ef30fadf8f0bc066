"""Advice on the loader that several rules give."""

import math

from trainmon.analysis.loading import Activity, Loading
from trainmon.analysis.summary import Summary
from trainmon.rules.support import cores
from trainmon.units import counted, size

_REMEDIES: dict[Activity | None, str] = {
    "a transform": "Make it cheaper: shrink or crop first, resize the files once ahead of "
    "training, or run it on the whole batch on the GPU.",
    "decoding": "Decode once ahead of training, store smaller files, or cache the decoded items.",
    "collation": "Move per-item work out of the collate function into a one-off preprocessing "
    "pass, or vectorise it.",
    "a table lookup": "Turn the table into plain arrays or a dict once, in the data set's "
    "__init__.",
    "reading": "Pack the items into a few large files, or load them into memory once.",
    None: "Make that line cheaper, or compute its result once and cache it.",
}
_ROOM_FOR_A_WORKER = 0.6
_SMALL_SHARED_MEMORY = 256 << 20


def remedy(loading: Loading) -> list[str]:
    return (
        [f"Start at {loading.hot[0].location}. {_REMEDIES[loading.activity]}"]
        if loading.hot
        else []
    )


def worker_count(summary: Summary, loading: Loading) -> list[str]:
    """More workers only where allowed cores are idle, and no more than the wait calls for."""
    cpu = summary.cpu
    if cpu is None:
        return []
    # A worker that mostly waits needs only part of a core.
    appetite = max(0.25, loading.on_cpu + (loading.queued or 0.0))
    freed = 0.0 if loading.workers else loading.trainer_share * loading.on_cpu
    room = int((cpu.idle + freed) / appetite + 1 - _ROOM_FOR_A_WORKER)
    if room < 1:
        allowed = min(cpu.capacity, len(cpu.worker_cores or cpu.allowed))
        full = "is full" if allowed <= 1 else "are full"
        return [f"The job's {cores(allowed)} {full}: adding workers will not help."]
    enough = math.ceil(loading.busy / max(0.05, 1 - loading.trainer_share))
    suggested = min(loading.workers + room, max(loading.workers + 1, enough))
    now = f"The loader has {counted(loading.workers, 'worker')}" if loading.workers else ""
    spare = f"{cores(cpu.idle)} of the job's {cpu.capacity:g} idle"
    advice = [f"{now or 'The loader has no workers'}, with {spare}: try num_workers={suggested}."]
    shared_memory = summary.limits.shared_memory if summary.limits else None
    if shared_memory and shared_memory < _SMALL_SHARED_MEMORY:
        advice.insert(
            0,
            f"First enlarge /dev/shm (docker run --shm-size): workers pass batches through it, "
            f"and it holds only {size(shared_memory)}.",
        )
    return advice
