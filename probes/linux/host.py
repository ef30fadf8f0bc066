"""The host's cores, memory, disks and network."""

import os

import psutil

from trainmon.probes.gpu.cuda import driver_version
from trainmon.probes.linux import procfs, versions
from trainmon.probes.masking.patterns import printable
from trainmon.schema.tick import Disk, Host

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
# These hold memory or repeat another device's traffic.
_VIRTUAL_DISKS = ("loop", "ram", "zram", "dm-", "md")
_VIRTUAL_LINKS = ("lo", "veth", "docker", "br-", "virbr", "bond", "cni", "cali")


def read_host() -> Host:
    links = [
        counters
        for name, counters in psutil.net_io_counters(pernic=True, nowrap=False).items()
        if not name.startswith(_VIRTUAL_LINKS)
    ]
    memory = psutil.virtual_memory()
    return Host(
        core_busy=_core_busy(),
        memory_available=memory.available,
        memory_total=memory.total,
        disks=_disks(),
        received_bytes=sum(link.bytes_recv for link in links),
        sent_bytes=sum(link.bytes_sent for link in links),
        cpu_model=versions.cpu_model(),
        kernel=versions.kernel(),
        gpu_driver=driver_version(),
    )


def _core_busy() -> dict[int, float]:
    # psutil drops the cores' numbers, which have gaps where some are offline.
    busy = {}
    for name, values in (procfs.fields("/proc/stat") or {}).items():
        if name.startswith("cpu") and name[3:].isdigit():
            user, nice, system, _idle, _iowait, *rest = map(int, values.split()[:8])
            busy[int(name[3:])] = (user + nice + system + sum(rest)) / _TICKS_PER_SECOND
    return busy


def _disks() -> tuple[Disk, ...]:
    try:
        counters = psutil.disk_io_counters(perdisk=True, nowrap=False) or {}
    except NotImplementedError:  # Sandboxes may have neither /proc/diskstats nor /sys/block.
        return ()
    return tuple(
        Disk(printable(name), disk.read_bytes, disk.write_bytes, disk.busy_time / 1000)
        for name, disk in counters.items()
        if not name.startswith(_VIRTUAL_DISKS) and os.path.exists(f"/sys/block/{name}")
    )
