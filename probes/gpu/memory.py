"""A card's memory, and how much of it belongs to nobody that the driver lists."""

from collections.abc import Sequence
from typing import NamedTuple

import pynvml

from trainmon.probes.gpu.nvml import Device
from trainmon.schema.gpu import GpuProcess

_MOST_RESERVED = 1 << 30
"""Cards from the T4 to the GB300 reserve 0.4 to 0.9 GiB."""
_BOOKKEEPING = 64 << 20


class Memory(NamedTuple):
    used: int | None = None
    total: int | None = None
    reserved: int | None = None
    unlisted: int | None = None


def read_memory(device: Device, processes: Sequence[GpuProcess] | None) -> Memory:
    # Both versions are one function in the binding, so a lack of the newer must not bar it.
    newer = Device(device.handle).get("MemoryInfo", pynvml.nvmlMemory_v2)
    memory = newer or device.get("MemoryInfo")
    if not (memory and memory.total):
        return Memory()
    reserved = newer.reserved if newer else None
    if processes is None or any(each.memory is None for each in processes):
        return Memory(memory.used, memory.total, reserved)
    held = {each.pid: each.memory or 0 for each in processes}
    rest = memory.used - sum(held.values()) - (0 if newer else _MOST_RESERVED)
    if rest > _BOOKKEEPING:
        drawing = device.get("GraphicsRunningProcesses_v3") or ()
        rest -= sum(each.usedGpuMemory or 0 for each in drawing if each.pid not in held)
    return Memory(memory.used, memory.total, reserved, rest if rest > _BOOKKEEPING else 0)
