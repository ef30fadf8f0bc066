"""Which GPUs are the job's."""

from collections.abc import Collection, Sequence
from typing import Literal

from trainmon.schema.gpu import Gpu
from trainmon.schema.model_reading import ModelReading
from trainmon.schema.tick import Runtime

GpuMatch = Literal["listed", "guessed", "absent", "unclear"]
"""The driver lists the job on a GPU; only one can be its own; it is surely on none; or neither."""

NO_LOAD = 0.005  # NVML gives whole percents.


def match_of(
    gpus: Sequence[Gpu],
    pids: Collection[int],
    runtime: Runtime | None,
    model: ModelReading | None,
    all_read: bool,
) -> tuple[GpuMatch, list[Gpu]]:
    if listing := [gpu for gpu in gpus if any(each.pid in pids for each in gpu.processes or ())]:
        return "listed", listing
    on_cuda = model is not None and model.device == "cuda"
    if on_cuda or (runtime and runtime.gpu_context):
        candidates = _candidates(gpus) if all_read else []
        # DataParallel keeps its parameters on the first of its cards.
        ordinals = model.device_indexes if model and "DataParallel" not in model.wrappers else ()
        named = [gpu for gpu in candidates if gpu.ordinal in ordinals]
        if named and len(named) == len(ordinals):
            return "guessed", named
        if len(candidates) == 1:
            return "guessed", candidates
        return "absent" if is_on_cpu(model) else "unclear", []
    if is_on_cpu(model):
        return "absent", []
    opened = runtime.gpu_open if runtime else None
    if not gpus:
        return "unclear" if opened else "absent", []
    if runtime and runtime.gpus_hidden:
        return "absent", []
    occupied = any(gpu.processes or max(gpu.loads, default=0) > NO_LOAD for gpu in gpus)
    # Asking whether CUDA is available opens every card, and torch's optimizers ask.
    no_context = opened is False or (runtime is not None and runtime.gpu_context is False)
    maybe = any(map(_may_hide_the_job, gpus)) or ((occupied or not all_read) and not no_context)
    return "unclear" if maybe else "absent", []


def is_on_cpu(model: ModelReading | None) -> bool:
    """Offloaded parameters are on the CPU too, but the inputs of such a model are not."""
    if model is None or model.device != "cpu":
        return False
    return all(each.device in ("cpu", None) for each in model.inputs)


def without_stray_contexts(
    gpus: list[Gpu], own: Collection[int], peers: Collection[int]
) -> list[Gpu]:
    """Ranks often leave a small context on the first card, which is another rank's."""

    def most_held(gpu: Gpu, pids: Collection[int]) -> int:
        held = (each.memory or 0 for each in gpu.processes or () if each.pid in pids)
        return max(held, default=0)

    return [gpu for gpu in gpus if most_held(gpu, own) >= most_held(gpu, peers)] or gpus


def _candidates(gpus: Sequence[Gpu]) -> list[Gpu]:
    """The job has a context, so it is on one of the cards that it may use and has opened."""
    left = [gpu for gpu in gpus if gpu.allowed and gpu.opened is not False]
    return left if len(left) == 1 else list(filter(_may_hide_the_job, left))


def _may_hide_the_job(gpu: Gpu) -> bool:
    """In a container the driver may give host PIDs, so one that names nobody may be the job."""
    return gpu.processes is None or not all(each.visible for each in gpu.processes)
