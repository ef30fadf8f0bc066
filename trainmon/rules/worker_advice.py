"""Advice on the loader's workers. Each action is offered only where the data set allows it."""

import math
from dataclasses import replace

from msgspec import structs

from trainmon.analysis.loader.loading import Loading
from trainmon.analysis.loader.pipeline import Pipeline
from trainmon.analysis.summary import Summary
from trainmon.frameworks.dialect import Change
from trainmon.rules.actions import action_of, dialect_of, edit, framework_of, with_option
from trainmon.rules.gain import MEASURING, SURE_GAIN, for_a_model
from trainmon.schema.pace import Loader
from trainmon.schema.report import Action, Speedup, Value
from trainmon.schema.setup import FeedTrait
from trainmon.units import amount, size

_SMALL_SHARED_MEMORY = 256 << 20  # Docker's 64 MB hold hardly a batch of images.
_NEARLY_AS_GOOD = 1.05  # Each further worker costs memory, for a gain that nobody would notice.
_SHARING_A_CORE = 1.2  # Processes side by side share caches, and often a core's two threads.
_SETS_THE_PACE = 0.8  # Of a step. Workers that load for less are not what the trainer lacks.
_HARDLY_WAITING = 0.15  # Of loading. Longer waits are what workers are good for.
_LEAST_OWN_WORK = 0.15  # Of a step, so that a small share's error promises no huge gain.
_SPARE = 0.2  # Cores. Workers that leave less of those that they are pinned to have no room.
_SHORT_EPOCH = 10.0  # Seconds. Forking workers takes tenths of one, which would then be felt.
_USUAL_PREFETCH = 2  # What torch takes if it is not told.
_BEFORE_A_SECOND_WORKER: dict[FeedTrait, str] = {
    "stream": "Make the stream shard by worker, with get_worker_info(), or each repeats all of it",
    "handle": "Open the data set's file or connection in each worker, or they share its position",
    "generator": "Seed the data set's own generator in each worker, or all draw the same numbers",
}
_BEFORE_ANY_WORKER = "Keep the data set's tensors on the CPU, since a forked worker cannot use CUDA"
_WORKER_START = 0.05  # Seconds, to fork a process that has loaded torch, and to end it.
_CALLS_A_MODULE = (
    "The data set calls a module with parameters. If that trains, a worker would use a stale copy, "
    "so none is advised."
)
_LONG_PASSES = "That gains only where a pass over the loader takes a second or more."
_WHOLE_PASSES = "A sample then comes once in each pass."
_STALE_COPY = "Workers then keep their copy of the data set, and miss what the loop changes in it."


def traits_of(summary: Summary) -> set[FeedTrait]:
    """Those of the data set that limit its workers. A framework's own adapter has none."""
    feed = summary.setup.feed
    traits = set(feed.traits if feed else ())
    if "shards" in traits or dialect_of(summary).splits_the_data:
        traits.discard("stream")
    if not (summary.gpu.computing or (summary.runtime and summary.runtime.gpu_context)):
        traits.discard("device")
    return traits


def worker_count(summary: Summary) -> list[Action]:
    """Fewer workers or more, where that surely gains."""
    if none := no_workers(summary):
        return [none]
    today, loading, traits = summary.loader.pipeline, summary.loader.loading, traits_of(summary)
    if not (today and loading) or "model" in traits:
        return []
    if loading.restarted_at:
        line = summary.code.location(loading.restarted_at)
        text = f"If the loader at {line} stays the same, loop over it there. Then try workers."
        return [edit(text, line, effect="training", price=_WHOLE_PASSES)]
    counts = dialect_of(summary).worker_counts(math.ceil(today.cores))
    # No worker starts on the next epoch, so the first batch of each is waited for in any case.
    batches = summary.pace.epoch.steps if summary.pace.epoch else math.inf
    more = [count for count in counts if today.workers < count < batches]
    first_steps = [step for trait, step in _BEFORE_A_SECOND_WORKER.items() if trait in traits]
    safe = [count for count in more if count == 1 or not first_steps]
    if "device" in traits:
        first_steps, safe = [_BEFORE_ANY_WORKER, *first_steps], []
    # A fresh copy of the generator would draw the same numbers in each epoch.
    if {"generator", "changed"} <= traits:
        safe = []
    actions = [_more_workers(summary, loading, *best) for best in _best(summary, today, safe)]
    for chosen, gain in _best(summary, today, more) if safe != more else ():
        if chosen.workers not in safe:
            steps = ". ".join(first_steps)
            actions.append(edit(f"{steps}. Then use {chosen.workers} workers.", gain=gain))
    return list(filter(None, actions))


def worker_remarks(summary: Summary) -> list[str]:
    """Evidence on what workers can and cannot do here."""
    today, cpu, framework = summary.loader.pipeline, summary.host.cpu, framework_of(summary)
    if not (today and cpu):
        return []
    if "model" in traits_of(summary):
        return [_CALLS_A_MODULE]
    if (loading := summary.loader.loading) and loading.restarted_at:
        line = summary.code.location(loading.restarted_at)
        return [f"Workers would start anew for each batch, since {line} makes a new iterator."]
    if framework and not dialect_of(summary).worker_counts(math.ceil(today.cores)):
        return [f"Workers cannot help here: {framework.name} would start none."]
    allowed = min(cpu.capacity, len(cpu.worker_cores or cpu.allowed))
    if today.cores_to_feed <= allowed:
        return []
    needed = f"It would take {today.cores_to_feed} cores to keep the model fed"
    return [f"{needed}, and loading may use {amount(allowed)}."]


def _best(summary: Summary, today: Pipeline, counts: list[int]) -> list[tuple[Pipeline, Speedup]]:
    """The fewest that do about as well as any of these numbers, if they surely gain."""
    cpu, loading = summary.host.cpu, summary.loader.loading
    if not (cpu and loading and counts):
        return []
    if today.workers and today.loading < _SETS_THE_PACE * today.workers * today.seconds:
        return []
    if 0 < len(cpu.worker_cores) <= loading.busy * loading.on_cpu + _SPARE:
        return []
    options = [replace(today, workers=count) for count in counts]
    best = min(each.seconds for each in options)
    chosen = next(each for each in options if each.seconds <= _NEARLY_AS_GOOD * best)
    capped = chosen.with_threads(_thread_cap(summary, chosen))
    at_worst = min(1.0, today.seconds * MEASURING) / capped.seconds
    low = max(1 + (at_worst - 1) / _SHARING_A_CORE**2, at_worst / _SHARING_A_CORE)
    # Even kept workers start anew if the loader is built again, which cannot be read.
    if (epoch := summary.pace.epoch) and epoch.seconds and not today.workers:
        low = 1 / (1 / low + _WORKER_START / epoch.seconds)
    high = 1 / max(chosen.seconds / MEASURING, cpu.used / cpu.capacity)
    return [(chosen, for_a_model(summary, low, high))] if low >= SURE_GAIN else []


def _thread_cap(summary: Summary, chosen: Pipeline) -> int | None:
    return None if summary.gpu.computing else chosen.thread_cap()


def _more_workers(
    summary: Summary, loading: Loading, chosen: Pipeline, gain: Speedup
) -> Action | None:
    if loading.by_dataloader:
        change = _typed(summary, {"num_workers": chosen.workers} | _kept_alive(summary, loading))
    else:
        change = Change(
            words=f"load through a DataLoader with num_workers={chosen.workers}",
            condition="the batches do not depend on the model, and each worker makes other ones",
        )
    if change is None:
        return None
    if loading.by_dataloader and summary.setup.feed is None:
        on_the_cpu = ", and keeps its tensors on the CPU" if summary.gpu.computing else ""
        change = replace(change, condition=f"the data set is indexed or shards{on_the_cpu}")
    cap, also = _thread_cap(summary, chosen), [change.also]
    may_lose = loading.by_dataloader and not loading.workers and _may_be_a_short_pass(summary)
    if may_lose:
        also.append(_LONG_PASSES)
    if cap:
        also.append(f"Leave them the cores, with torch.set_num_threads({cap}).")
    if chosen.workers > 1 and summary.setup.feed and "shards" in summary.setup.feed.traits:
        also.append("Resume at an epoch's end, since the stream's order changes.")
    shared_memory = summary.host.limits.shared_memory if summary.host.limits else None
    if shared_memory and shared_memory < _SMALL_SHARED_MEMORY:
        also.append(
            "First enlarge /dev/shm (docker run --shm-size), which holds only "
            f"{size(shared_memory)}: workers pass batches through it."
        )
    # Passes that are too quick to count are the very ones that workers slow down.
    promised = None if may_lose and summary.pace.steps is None else gain
    action = action_of(summary, replace(change, also=" ".join(filter(None, also))), promised)
    return structs.replace(action, threads=cap)


def _may_be_a_short_pass(summary: Summary) -> bool:
    is_timed = summary.pace.epoch is not None and summary.pace.epoch.seconds is not None
    return not (is_timed or traits_of(summary) & {"stream", "shards"})


def _kept_alive(summary: Summary, loading: Loading) -> dict[str, Value]:
    """A first worker must outlive the epoch if that is short, or if it holds the data's state."""
    traits, epoch = traits_of(summary), summary.pace.epoch
    is_short = epoch is not None and (epoch.seconds or math.inf) < _SHORT_EPOCH
    is_safe = summary.setup.feed is not None and "changed" not in traits
    wanted = is_short or "generator" in traits
    return {"persistent_workers": True} if wanted and is_safe and not loading.workers else {}


def no_workers(summary: Summary) -> Action | None:
    """Cheap batches can cost more to hand over than to make."""
    today, loading, feed = summary.loader.pipeline, summary.loader.loading, summary.setup.feed
    if not (today and loading and today.workers and loading.by_dataloader):
        return None
    # The trainer would then pin each batch itself.
    if loading.storage_share + loading.sleeping > _HARDLY_WAITING or loading.awaits_pinning:
        return None
    # A stream may count on having a worker, and so may whatever worker_init_fn opens.
    if feed and ("stream" in feed.traits or "worker_init_fn" in (feed.arguments or ())):
        return None
    own = max(today.trainer - loading.handover, today.gpu, _LEAST_OWN_WORK)
    # The trainer would queue behind other programs just as the workers do.
    work = today.loading if loading.crowds_the_trainer else loading.busy
    # Up to half of a worker's time goes to sending, which would end too.
    low, high = 1 / (own + work), MEASURING / (own + work / 2)
    change = _typed(summary, {"num_workers": 0} | _only_for_workers(summary))
    if change is None or low < SURE_GAIN * MEASURING:
        return None
    why = "These batches take less to make than to hand over."
    change = replace(change, also=" ".join(filter(None, [why, change.also])))
    return action_of(summary, change, for_a_model(summary, low / MEASURING, high))


def _only_for_workers(summary: Summary) -> dict[str, Value]:
    """The arguments with which a loader without workers raises an error, at harmless values."""
    loader, feed = summary.pace.loader or Loader(), summary.setup.feed
    passed = feed.arguments if feed else None
    harmless: dict[str, Value] = {}
    if loader.persistent_workers is not False:
        harmless["persistent_workers"] = False
    if passed is None or "prefetch_factor" in passed or loader.prefetch_factor != _USUAL_PREFETCH:
        harmless["prefetch_factor"] = None
    others: dict[str, Value] = {"timeout": 0, "multiprocessing_context": None}
    return harmless | {n: value for n, value in others.items() if passed is None or n in passed}


def no_pinning(summary: Summary, gain: Speedup) -> list[Action]:
    """For a pinning thread that is busy walking the Python objects in each batch."""
    change = dialect_of(summary).loader({"pin_memory": False})
    return [action_of(summary, change, gain)] if change else []


def keep_workers(summary: Summary, gain: Speedup | None) -> Action | None:
    loader, feed = summary.pace.loader, summary.setup.feed
    if loader and loader.persistent_workers:
        return None
    change = dialect_of(summary).loader({"persistent_workers": True})
    if change is None:
        return None
    if change.call == "DataLoader":
        change = replace(change, also="Create the DataLoader once, and not for each epoch.")
    if feed and "changed" in feed.traits:
        change = replace(change, effect="training", price=_STALE_COPY)
    else:
        change = replace(change, condition="nothing changes the data set between epochs")
    return action_of(summary, change, gain)


def _typed(summary: Summary, arguments: dict[str, Value]) -> Change | None:
    """By the program's own option, if that reaches the loader and nothing else must change."""
    change = dialect_of(summary).loader(arguments)
    loader, stages = summary.pace.loader, summary.loader.stages
    option, count = stages.reading.workers_flag if stages else None, arguments["num_workers"]
    is_plain = change is not None and change.call == "DataLoader" and len(arguments) == 1
    if is_plain and option and loader and option.value == loader.num_workers:
        change = with_option(option, count) if isinstance(count, int) else change
    if change and "saves_state" in traits_of(summary):
        also = "A loader's saved state does not load with another number of workers: leave it out."
        change = replace(change, also=also)
    return change
