"""Advice on the loader that several rules give."""

import math

from trainmon.analysis.loader.activity import Activity
from trainmon.analysis.loader.loading import Loading
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import narrowed, speedup
from trainmon.rules.settings import name_of
from trainmon.schema.report import Action, Speedup
from trainmon.units import size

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
_SMALL_SHARED_MEMORY = 256 << 20
_NEARLY_AS_GOOD, _SURE_GAIN = 1.05, 1.03
_SHARING_A_CORE, _MEASURING = 1.2, 1.1
"""Processes side by side share caches and often a core's two threads. The model has neither."""
_MOST_WORKERS_A_CORE, _SETS_THE_PACE = 4, 0.8
_ROWS_AT_ONCE = (
    "Index whole batches at once, as in features[rows], in place of a DataLoader over single rows."
)


def remedy(summary: Summary, loading: Loading, gain: Speedup) -> list[Action]:
    if not loading.hot:
        return []
    text = _ROWS_AT_ONCE if loading.row_by_row else _REMEDIES[loading.activity]
    return [Action(f"Start at {loading.hot[0].location}. {text}", speedup=narrowed(summary, gain))]


def more_workers(summary: Summary) -> Action | None:
    """The fewest that do about as well as any number, if they surely gain."""
    today, cpu, loading = summary.loader.pipeline, summary.host.cpu, summary.loader.loading
    if not (today and cpu and loading):
        return None
    if today.workers and today.loading < _SETS_THE_PACE * today.workers * today.seconds:
        return None
    most = _MOST_WORKERS_A_CORE * math.ceil(today.cores)
    options = [today.with_workers(count) for count in range(today.workers + 1, most + 1)]
    best = min((each.seconds for each in options), default=0.0)
    chosen = next((each for each in options if each.seconds <= _NEARLY_AS_GOOD * best), None)
    if chosen is None or 0 < len(cpu.worker_cores) <= loading.busy * loading.on_cpu + 0.2:
        return None
    cap = None if summary.gpu.computing else chosen.thread_cap()
    at_worst = min(1.0, today.seconds * _MEASURING) / chosen.with_threads(cap).seconds
    low = 1 + (at_worst - 1) / _SHARING_A_CORE**2
    low, high = max(low, at_worst / _SHARING_A_CORE), _MEASURING / chosen.seconds
    if low < _SURE_GAIN:
        return None
    setting = name_of(summary, "num_workers") or "num_workers"
    text = f"Set {setting}={chosen.workers}"
    if not loading.by_dataloader:
        text = f"Load through a DataLoader with num_workers={chosen.workers}"
    if cap:
        text += f", and leave them the cores with torch.set_num_threads({cap})"
    if shared_memory := _too_little_shared_memory(summary):
        text += (
            f". First enlarge /dev/shm (docker run --shm-size), which holds only "
            f"{size(shared_memory)}: workers pass batches through it"
        )
    high = 1 / max(1 / high, today.gpu, cpu.used / cpu.capacity)
    gain = narrowed(summary, speedup(low, high))
    return Action(f"{text}.", setting, chosen.workers, gain)


def worker_count(summary: Summary) -> list[Action]:
    today, cpu = summary.loader.pipeline, summary.host.cpu
    if not (today and cpu):
        return []
    actions = list(filter(None, [more_workers(summary)]))
    allowed = min(cpu.capacity, len(cpu.worker_cores or cpu.allowed))
    if today.cores_to_feed > allowed:
        lead = "" if actions else "More workers will not help. "
        needed = f"It would take {today.cores_to_feed} cores to keep the model fed"
        actions.append(Action(f"{lead}{needed}, and loading may use {allowed:g}."))
    return actions


def _too_little_shared_memory(summary: Summary) -> int | None:
    room = summary.host.limits.shared_memory if summary.host.limits else None
    return room if room and room < _SMALL_SHARED_MEMORY else None
