"""Advice on the loader that several rules give."""

import math

from trainmon.analysis.loader.activity import Activity
from trainmon.analysis.loader.loading import Loading
from trainmon.analysis.summary import Summary
from trainmon.units import number, size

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
    cpu = summary.host.cpu
    if cpu is None:
        return []
    # A worker that mostly waits needs only part of a core.
    appetite = max(0.25, loading.on_cpu + (loading.queued or 0.0))
    freed = 0.0 if loading.workers else loading.trainer_share * loading.on_cpu
    room = int((cpu.idle + freed) / appetite + 1 - _ROOM_FOR_A_WORKER)
    if room < 1:
        allowed = min(cpu.capacity, len(cpu.worker_cores or cpu.allowed))
        full = f"All {allowed:g} allowed cores are" if allowed > 1 else "The allowed core is"
        return [f"{full} full: more workers will not help."]
    enough = math.ceil(loading.busy / max(0.05, 1 - loading.trainer_share))
    loader = summary.pace.loader
    workers = (loader.num_workers if loader and loading.workers else None) or loading.workers
    suggested = min(workers + room, max(workers + 1, enough))
    spare = f"{number(cpu.idle)} of {cpu.capacity:g} allowed cores are idle"
    advice = [f"num_workers is {workers} and {spare}: try {suggested}."]
    if not loading.by_dataloader:
        advice = [f"Load through a DataLoader with num_workers={suggested}: {spare}."]
    shared_memory = summary.host.limits.shared_memory if summary.host.limits else None
    if shared_memory and shared_memory < _SMALL_SHARED_MEMORY:
        advice.insert(
            0,
            f"First enlarge /dev/shm (docker run --shm-size): workers pass batches through it, "
            f"and it holds only {size(shared_memory)}.",
        )
    return advice
