"""Saves what a real driver answers under known loads: the facts that docs/gpu.md calls unchecked.

Each line of the file is one JSON object, written as soon as it is known.
"""

import ctypes
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import pynvml
import torch

from benchmarks.accuracy.jobs.cuda.sizing import DEVICE, REHEARSAL, large, pinned
from trainmon.probes.gpu.probe import GpuProbe

_SECONDS = 0.3 if REHEARSAL else 1.0
_CALLS = {
    "UtilizationRates": [()],
    "Samples": [(pynvml.NVML_GPU_UTILIZATION_SAMPLES, 0)],
    "ProcessUtilization": [(0,)],
    "MemoryInfo": [(), (pynvml.nvmlMemory_v2,)],
    "ComputeRunningProcesses": [()],
    "GraphicsRunningProcesses": [()],
    "PowerUsage": [()],
    "TotalEnergyConsumption": [()],
    "PcieThroughput": [(pynvml.NVML_PCIE_UTIL_RX_BYTES,), (pynvml.NVML_PCIE_UTIL_TX_BYTES,)],
}


def main(path: str) -> None:
    with open(path, "wb", buffering=0) as file:
        for fact in (*_host(), *_device_files()):
            file.write(msgspec.json.encode(fact) + b"\n")
        probe = GpuProbe(threading.Event())
        for name, work in _loads():
            fact = {"load": name, **_under(work, probe)}
            file.write(msgspec.json.encode(fact, enc_hook=_plain) + b"\n")
        probe.close()


def _host() -> Iterator[dict]:
    versions = {"python": sys.version, "torch": str(torch.__version__), "cuda": torch.version.cuda}
    driver = Path("/proc/driver/nvidia/version")
    yield versions | {
        "driver": driver.read_text() if driver.exists() else None,
        "kernel": os.uname().release,
        "pid": os.getpid(),
        "pid_namespace": os.readlink("/proc/self/ns/pid"),
    }


def _device_files() -> Iterator[dict]:
    """Which are mapped at each stage. NVML is not started until these are known."""

    def step_on_the_cpu() -> None:
        weight = torch.ones(1, requires_grad=True)
        weight.sum().backward()
        torch.optim.Adam([weight]).step()

    stages = {
        "import torch": lambda: None,
        "Adam on the CPU": step_on_the_cpu,
        "is_available": torch.cuda.is_available,
        "a tensor on the GPU": lambda: torch.ones(1, device=DEVICE),
    }
    for stage, action in stages.items():
        action()
        paths = (line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines())
        yield {"after": stage, "mapped": Counter(each for each in paths if "/dev/nvidia" in each)}


def _loads() -> Iterator[tuple[str, Callable[[], object]]]:
    floats = torch.randn(large(4096), large(4096), device=DEVICE)
    halves, pageable = floats.bfloat16(), torch.ones(large(1 << 26))
    locked = pinned(pageable)

    def half_the_time() -> None:
        return _wait(floats @ floats) if time.monotonic() % 2 < 1 else time.sleep(0.01)

    yield "idle", lambda: time.sleep(0.01)
    yield "bfloat16 products", lambda: _wait(halves @ halves @ halves @ halves @ halves)
    yield "float32 products", lambda: _wait(floats @ floats)
    yield "pinned copies", lambda: locked.to(DEVICE, copy=True)
    yield "pageable copies", lambda: pageable.to(DEVICE, copy=True)
    yield "one second in two", half_the_time


def _wait(result: torch.Tensor) -> None:
    result[0, 0].item()


def _under(work: Callable[[], object], probe: GpuProbe) -> dict:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            work()

    (thread := threading.Thread(target=repeat)).start()
    try:
        readings = [probe.read({os.getpid()})]
        for _ in range(2):
            time.sleep(_SECONDS)
            readings.append(probe.read({os.getpid()}))
        clocks = {"epoch": time.time(), "boot": time.clock_gettime(time.CLOCK_BOOTTIME)}
        return {"clocks": clocks, "answers": list(_answers()), "trainmon_read": readings[1:]}
    finally:
        stop.set()
        thread.join()


def _answers() -> Iterator[dict]:
    for index in range(pynvml.nvmlDeviceGetCount()):
        handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        for name, arguments in ((n, each) for n, forms in _CALLS.items() for each in forms):
            start = time.perf_counter()
            try:
                answer = getattr(pynvml, f"nvmlDeviceGet{name}")(handle, *arguments)
            except pynvml.NVMLError as error:
                answer = f"error {error.value}"
            seconds = round(time.perf_counter() - start, 5)
            yield {"gpu": index, "call": [name, *arguments], "seconds": seconds, "answer": answer}


def _plain(value: object) -> object:
    if isinstance(value, ctypes.Union):
        return value.uiVal
    if isinstance(value, ctypes.Structure):
        return {name: getattr(value, name) for name, _ in value._fields_}
    return vars(value)


if __name__ == "__main__":
    main(sys.argv[1])
