"""NVIDIA GPUs, through NVML. It creates no CUDA context and changes no setting."""

import os
import queue
import threading
from collections.abc import Callable, Collection
from typing import Any

import pynvml

from trainmon.probes.guard import Repeated, Unavailable, drain
from trainmon.probes.masking import printable
from trainmon.records.tick import Gpu, GpuProcess

_LOAD_INTERVAL = 0.2
"""NVML averages load over as little as 1/6 s, so one reading a tick would miss most of it."""
_NO_DRIVER = "No NVIDIA driver on this host."
_INIT_FAILURES = {
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND: _NO_DRIVER,
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: "The NVIDIA driver is installed but not loaded.",
    pynvml.NVML_ERROR_NO_PERMISSION: "This user may not open the NVIDIA devices.",
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: (
        "The NVIDIA library and the loaded driver differ in version; a reboot usually mends that."
    ),
}


class GpuProbe:
    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._handles: dict[int, Any] | None = None
        self._failure: str | None = None
        self._in_use: list[int] = []
        self._loads: queue.SimpleQueue[tuple[int, float]] = queue.SimpleQueue()

    def read(self, job_pids: Collection[int]) -> tuple[Gpu, ...]:
        handles = self._open()
        loads = drain(self._loads)
        gpus = tuple(
            _describe(index, handle, [load for each, load in loads if each == index])
            for index, handle in handles.items()
        )
        self._in_use = [
            gpu.index for gpu in gpus if any(each.pid in job_pids for each in gpu.processes or ())
        ]
        return gpus

    def _open(self) -> dict[int, Any]:
        if self._handles is None and self._failure is None:
            try:
                pynvml.nvmlInit()
                count = pynvml.nvmlDeviceGetCount()
            except pynvml.NVMLError as error:
                self._failure = _INIT_FAILURES.get(error.value, f"NVML did not start: {error}.")
            else:
                handles = (_field(pynvml.nvmlDeviceGetHandleByIndex, i) for i in range(count))
                self._handles = {i: each for i, each in enumerate(handles) if each is not None}
                Repeated("GPU load", self._poll_loads, self._stop)
        if not self._handles:
            raise Unavailable(self._failure or "The NVIDIA driver shows no GPU that we may read.")
        return self._handles

    def _poll_loads(self) -> float:
        for index in self._in_use:
            if self._handles and (load := _load(self._handles[index])) is not None:
                self._loads.put((index, load))
        return _LOAD_INTERVAL


def _field(call: Callable[..., Any], *arguments: Any) -> Any:
    """Any card or driver may lack any field."""
    try:
        return call(*arguments)
    except pynvml.NVMLError:
        return None


def _load(handle: Any) -> float | None:
    rates = _field(pynvml.nvmlDeviceGetUtilizationRates, handle)
    return None if rates is None else min(100, int(rates.gpu)) / 100


def _watts(call: Callable[..., Any], handle: Any) -> float | None:
    milliwatts = _field(call, handle)
    return None if milliwatts is None else milliwatts / 1000


def _describe(index: int, handle: Any, loads: list[float]) -> Gpu:
    if not loads and (load := _load(handle)) is not None:
        loads = [load]
    memory = _field(pynvml.nvmlDeviceGetMemoryInfo, handle)
    return Gpu(
        index=index,
        uuid=printable(_field(pynvml.nvmlDeviceGetUUID, handle) or f"index-{index}"),
        name=printable(_field(pynvml.nvmlDeviceGetName, handle) or "NVIDIA GPU"),
        loads=tuple(loads),
        memory_used=None if memory is None else memory.used,
        memory_total=None if memory is None else memory.total,
        power=_watts(pynvml.nvmlDeviceGetPowerUsage, handle),
        power_limit=_watts(pynvml.nvmlDeviceGetEnforcedPowerLimit, handle),
        clock=_field(pynvml.nvmlDeviceGetClockInfo, handle, pynvml.NVML_CLOCK_SM),
        clock_max=_field(pynvml.nvmlDeviceGetMaxClockInfo, handle, pynvml.NVML_CLOCK_SM),
        processes=_processes(handle),
    )


def _processes(handle: Any) -> tuple[GpuProcess, ...] | None:
    listed = _field(pynvml.nvmlDeviceGetComputeRunningProcesses, handle)
    # Drivers before 510 have only the older call, which not every binding offers.
    older = getattr(pynvml, "nvmlDeviceGetComputeRunningProcesses_v2", None)
    if listed is None and older:
        listed = _field(older, handle)
    if listed is None:
        return None
    return tuple(
        GpuProcess(each.pid, each.usedGpuMemory, os.path.exists(f"/proc/{each.pid}"))
        for each in listed
    )
