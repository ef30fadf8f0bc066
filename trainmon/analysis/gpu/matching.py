"""Which GPUs are the job's."""

from collections.abc import Collection, Sequence
from typing import Literal

from trainmon.schema.gpu import Gpu
from trainmon.schema.tick import Runtime

GpuMatch = Literal["listed", "guessed", "absent", "unclear"]
"""NVML lists the job on a GPU; only one GPU can be its own; it is surely on none; or none of it."""

NO_LOAD = 0.005


def match_of(
    gpus: Sequence[Gpu], pids: Collection[int], runtime: Runtime | None, all_read: bool
) -> tuple[GpuMatch, list[Gpu]]:
    if listing := [gpu for gpu in gpus if any(each.pid in pids for each in gpu.processes or ())]:
        return "listed", listing
    if runtime and runtime.gpu_context:
        candidates = _candidates(gpus, runtime) if all_read else []
        return ("guessed", candidates) if len(candidates) == 1 else ("unclear", [])
    opened = runtime.gpu_open if runtime else None
    if not gpus:
        return "unclear" if opened else "absent", []
    if runtime and runtime.gpus_hidden:
        return "absent", []
    occupied = any(gpu.processes or max(gpu.loads, default=0) > NO_LOAD for gpu in gpus)
    maybe = any(map(_may_hide_the_job, gpus)) or (
        (occupied or not all_read) and opened is not False
    )
    return "unclear" if maybe else "absent", []


def without_stray_contexts(
    gpus: list[Gpu], own: Collection[int], peers: Collection[int]
) -> list[Gpu]:
    """Ranks often leave a small context on the first card, which is another rank's."""

    def most_held(gpu: Gpu, pids: Collection[int]) -> int:
        return max(
            (each.memory or 0 for each in gpu.processes or () if each.pid in pids), default=0
        )

    return [gpu for gpu in gpus if most_held(gpu, own) >= most_held(gpu, peers)] or gpus


def allowed(gpus: Sequence[Gpu], runtime: Runtime | None) -> list[Gpu]:
    """Those that CUDA_VISIBLE_DEVICES may name."""
    if runtime is None or not runtime.visible_devices:
        return list(gpus)
    # CUDA numbers the fastest card first, where NVML goes by the bus.
    in_order = runtime.pci_order or len({gpu.name for gpu in gpus}) == 1
    numbered = in_order and all(gpu.instance is None for gpu in gpus)

    def names(entry: str, position: int, gpu: Gpu) -> bool:
        if entry.isdigit():
            return not numbered or int(entry) == position
        return gpu.uuid.startswith(entry) or (gpu.instance is not None and "GPU-" in entry)

    entries = runtime.visible_devices
    return [gpu for n, gpu in enumerate(gpus) if any(names(each, n, gpu) for each in entries)]


def _candidates(gpus: Sequence[Gpu], runtime: Runtime) -> list[Gpu]:
    """The job has a context, so it is on one of the cards that it may use and has opened."""
    minors = runtime.gpu_minors
    left = [g for g in allowed(gpus, runtime) if not minors or g.minor is None or g.minor in minors]
    return left if len(left) == 1 else list(filter(_may_hide_the_job, left))


def _may_hide_the_job(gpu: Gpu) -> bool:
    """In a container NVML may report host PIDs, so a PID that names nobody here may be the job."""
    return gpu.processes is None or not all(each.visible for each in gpu.processes)
