"""The host's cores, memory, disks and network."""

import os
from collections.abc import Callable
from typing import TypeVar

import psutil

from trainmon.probes.gpu.cuda import driver_version
from trainmon.probes.linux import procfs, versions
from trainmon.probes.masking.patterns import printable
from trainmon.schema.tick import Disk, Host

T = TypeVar("T")

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
# These hold memory or repeat another device's traffic.
_VIRTUAL_DISKS = ("loop", "ram", "zram", "dm-", "md")
_VIRTUAL_LINKS = ("lo", "veth", "docker", "br-", "virbr", "bond", "cni", "cali")


def read_host() -> Host:
    available, total = _if_given(_memory) or (None, None)
    received, sent = _if_given(_traffic) or (None, None)
    return Host(
        core_busy=_core_busy(),
        memory_available=available,
        memory_total=total,
        disks=_if_given(_disks) or (),
        received_bytes=received,
        sent_bytes=sent,
        cpu_model=versions.cpu_model(),
        kernel=versions.kernel(),
        gpu_driver=driver_version(),
    )


def _if_given(read: Callable[[], T]) -> T | None:
    """Sandboxes leave out files, lines and columns, and psutil then raises any of these."""
    try:
        return read()
    except (OSError, LookupError, ValueError, AttributeError, AssertionError, NotImplementedError):
        return None


def _memory() -> tuple[int, int]:
    memory = psutil.virtual_memory()
    return memory.available, memory.total


def _traffic() -> tuple[int, int]:
    links = [
        counters
        for name, counters in psutil.net_io_counters(pernic=True, nowrap=False).items()
        if not name.startswith(_VIRTUAL_LINKS)
    ]
    return sum(link.bytes_recv for link in links), sum(link.bytes_sent for link in links)


def _core_busy() -> dict[int, float]:
    # psutil drops the cores' numbers, which have gaps where some are offline.
    busy = {}
    for name, values in (procfs.fields("/proc/stat") or {}).items():
        if name.startswith("cpu") and name[3:].isdigit():
            times = list(map(int, values.split()[:8]))
            del times[3:5]  # Idle, and idle while waiting for I/O.
            busy[int(name[3:])] = sum(times) / _TICKS_PER_SECOND
    return busy


def _disks() -> tuple[Disk, ...]:
    counters = psutil.disk_io_counters(perdisk=True, nowrap=False) or {}
    return tuple(
        Disk(printable(name), disk.read_bytes, disk.write_bytes, disk.busy_time / 1000)
        for name, disk in counters.items()
        if not name.startswith(_VIRTUAL_DISKS) and os.path.exists(f"/sys/block/{name}")
    )
