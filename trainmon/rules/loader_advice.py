"""Advice on the loader that several rules give."""

import math
from dataclasses import replace

from trainmon.analysis.loader.activity import Activity
from trainmon.analysis.loader.loading import Loading
from trainmon.analysis.loader.pipeline import Pipeline
from trainmon.analysis.summary import Summary
from trainmon.frameworks.pattern import Pattern
from trainmon.frameworks.stages import ARRAY_ADAPTER, PY_DATASET
from trainmon.rules.gain import for_a_model, narrowed
from trainmon.rules.settings import framework_of, name_of
from trainmon.rules.stage_advice import MEASURING, SURE_GAIN, cheaper_stages
from trainmon.schema.report import Action, Location, Speedup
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
_SMALL_SHARED_MEMORY = 256 << 20  # Docker's 64 MB hold hardly a batch of images.
_NEARLY_AS_GOOD = 1.05  # Each further worker costs memory, for a gain that nobody would notice.
_SHARING_A_CORE = 1.2  # Processes side by side share caches, and often a core's two threads.
_MOST_WORKERS_A_CORE = 4  # For those that mostly wait for storage. Each costs memory.
_SETS_THE_PACE = 0.8  # Of a step. Workers that load for less are not what the trainer lacks.
_HARDLY_WAITING = 0.15  # Of loading. Longer waits are what workers are good for.
_LEAST_OWN_WORK = 0.15  # Of a step, so that a small share's error promises no huge gain.
_SPARE = 0.2  # Cores. Workers that leave less of those that they are pinned to have no room.
_ROWS_AT_ONCE = (
    "Index whole batches at once, as in features[rows], in place of a DataLoader over single rows."
)
_NOTHING_TO_SHRINK = (
    "Do the fixed transforms once ahead of training, and run the random ones on whole batches."
)


def remedy(
    summary: Summary, loading: Loading, gain: Speedup, location: Location | None
) -> list[Action]:
    if concrete := cheaper_stages(summary, gain):
        return concrete
    if location is None:
        return []
    text = _ROWS_AT_ONCE if loading.row_by_row else _REMEDIES[loading.activity]
    stages = summary.loader.stages
    if loading.activity == "a transform" and stages and (end := stages.reading.sample_size):
        text = text if stages.larger_than(end) else _NOTHING_TO_SHRINK
    return [Action(f"Start at {location}. {text}", speedup=narrowed(summary, gain))]


def more_workers(summary: Summary) -> Action | None:
    """The fewest that do about as well as any number, if they surely gain."""
    today, cpu, loading = summary.loader.pipeline, summary.host.cpu, summary.loader.loading
    if not (today and cpu and loading):
        return None
    if today.workers and today.loading < _SETS_THE_PACE * today.workers * today.seconds:
        return None
    options = [replace(today, workers=count) for count in _possible_counts(summary, today)]
    best = min((each.seconds for each in options), default=0.0)
    chosen = next((each for each in options if each.seconds <= _NEARLY_AS_GOOD * best), None)
    if chosen is None or 0 < len(cpu.worker_cores) <= loading.busy * loading.on_cpu + _SPARE:
        return None
    cap = None if summary.gpu.computing else chosen.thread_cap()
    at_worst = min(1.0, today.seconds * MEASURING) / chosen.with_threads(cap).seconds
    low = 1 + (at_worst - 1) / _SHARING_A_CORE**2
    low, high = max(low, at_worst / _SHARING_A_CORE), MEASURING / chosen.seconds
    if low < SURE_GAIN:
        return None
    setting, text = _what_to_type(summary, chosen.workers)
    if not loading.by_dataloader:
        text = f"Load through a DataLoader with num_workers={chosen.workers}"
    if cap:
        text += f", and leave them the cores with torch.set_num_threads({cap})"
    shared_memory = summary.host.limits.shared_memory if summary.host.limits else None
    if shared_memory and shared_memory < _SMALL_SHARED_MEMORY:
        text += (
            f". First enlarge /dev/shm (docker run --shm-size), which holds only "
            f"{size(shared_memory)}: workers pass batches through it"
        )
    high = 1 / max(1 / high, cpu.used / cpu.capacity)
    gain = for_a_model(summary, low, high)
    return Action(f"{text}.", setting, chosen.workers, gain)


def no_workers(summary: Summary) -> Action | None:
    """Cheap batches can cost more to hand over than to make."""
    today, loading = summary.loader.pipeline, summary.loader.loading
    if not (today and loading and today.workers and loading.by_dataloader):
        return None
    if loading.storage_share + loading.sleeping > _HARDLY_WAITING:
        return None
    own = max(today.trainer - loading.handover, today.gpu, _LEAST_OWN_WORK)
    # Up to half of a worker's time goes to sending, which would end too.
    low, high = 1 / (own + today.loading), MEASURING / (own + today.loading / 2)
    if low < SURE_GAIN * MEASURING:
        return None
    setting, text = _what_to_type(summary, 0)
    text += ": these batches take less to make than to hand over."
    return Action(text, setting, 0, for_a_model(summary, low / MEASURING, high))


def _possible_counts(summary: Summary, today: Pipeline) -> range:
    cores, framework = math.ceil(today.cores), framework_of(summary)
    if _overridden_by(summary) or _loads_through(summary, ARRAY_ADAPTER):
        return range(0)
    # To a PyDataset, one worker means the trainer itself.
    least = max(today.workers + 1, 2 if _loads_through(summary, PY_DATASET) else 1)
    limited = framework is not None and framework.limits_workers
    return range(least, (1 if limited else _MOST_WORKERS_A_CORE) * cores + 1)


def _what_to_type(summary: Summary, workers: int) -> tuple[str, str]:
    """The setting, and the start of a sentence."""
    framework, loader, stages = framework_of(summary), summary.pace.loader, summary.loader.stages
    setting = name_of(summary, "num_workers")
    if setting and _loads_through(summary, PY_DATASET):
        return setting, f"Give the PyDataset {setting}={workers} and use_multiprocessing=True"
    flag = stages.reading.workers_flag if stages else None
    if framework and framework.workers_of_own_data_set:
        setting = None
    if not setting and flag and loader and flag.value == loader.num_workers:
        return flag.name, f"Run it with {flag.name} {workers}"
    return setting or "num_workers", f"Set {setting or 'num_workers'}={workers}"


def _loads_through(summary: Summary, adapter: Pattern) -> bool:
    return summary.trainer is not None and any(map(adapter.found_in, summary.trainer.shares))


def _overridden_by(summary: Summary) -> str | None:
    """The framework that would start no workers, whatever it was told."""
    framework, loading = framework_of(summary), summary.loader.loading
    has_none = loading is not None and not loading.workers and not summary.gpu.computing
    return framework.name if framework and framework.limits_workers and has_none else None


def worker_count(summary: Summary) -> list[Action]:
    if name := _overridden_by(summary):
        return [Action(f"Workers cannot help here: on a CPU, {name} starts none.")]
    today, cpu = summary.loader.pipeline, summary.host.cpu
    if not (today and cpu):
        return []
    if none := no_workers(summary):
        return [none]
    actions = list(filter(None, [more_workers(summary)]))
    allowed = min(cpu.capacity, len(cpu.worker_cores or cpu.allowed))
    if today.cores_to_feed > allowed:
        lead = "" if actions else "More workers will not help. "
        needed = f"It would take {today.cores_to_feed} cores to keep the model fed"
        actions.append(Action(f"{lead}{needed}, and loading may use {allowed:g}."))
    return actions
