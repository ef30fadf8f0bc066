"""The target's CPU quota and memory limits, from cgroups v1 and v2."""

import os
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Literal

from trainmon.probes.guard import Unavailable
from trainmon.probes.linux import procfs
from trainmon.probes.linux.mounts import MountEntry, parse_mounts
from trainmon.probes.masking.patterns import printable
from trainmon.schema.tick import Limits, Quota

_NO_LIMIT = 1 << 60
"""Cgroups v1 write "no memory limit" as a number near 2**63."""


class LimitsProbe:
    def __init__(self, pid: int, proc: str = "/proc") -> None:
        self._pid, self._proc = pid, proc
        self._mounts: list[MountEntry] | None = None

    def read(self) -> Limits:
        if self._mounts is None:
            self._mounts = parse_mounts(procfs.read(f"{self._proc}/self/mountinfo") or "")
        membership = procfs.read(f"{self._proc}/{self._pid}/cgroup") or ""
        cpu_groups = list(_groups("cpu", membership, self._mounts))
        if not cpu_groups:
            raise Unavailable("The job's cgroup is not mounted here, so its CPU quota is unknown.")
        quotas = filter(None, (_quota(folder) for folder in cpu_groups))
        memory_limit, memory_used = _tightest_memory(_groups("memory", membership, self._mounts))
        shared_size, shared_used = self._shared_memory()
        return Limits(
            quota=min(quotas, key=lambda quota: quota.cores, default=None),
            memory=memory_limit,
            memory_used=memory_used,
            shared_memory=shared_size,
            shared_memory_used=shared_used,
            scheduler=self._scheduler(membership),
        )

    def _shared_memory(self) -> tuple[int, int] | tuple[None, None]:
        try:
            space = os.statvfs(f"{self._proc}/{self._pid}/root/dev/shm")
        except OSError:
            return None, None
        size, free = space.f_blocks * space.f_frsize, space.f_bfree * space.f_frsize
        return (size, size - free) if size else (None, None)

    def _scheduler(self, membership: str) -> Literal["slurm", "kubernetes", "container"] | None:
        variables = procfs.environment(self._pid, ("SLURM_JOB_ID", "KUBERNETES_SERVICE_HOST")) or {}
        if "SLURM_JOB_ID" in variables or "/slurm" in membership:
            return "slurm"
        if "KUBERNETES_SERVICE_HOST" in variables or "kubepods" in membership:
            return "kubernetes"
        in_docker = os.path.exists(f"{self._proc}/{self._pid}/root/.dockerenv")
        return "container" if in_docker or "docker" in membership else None


def memory_cgroup(pid: int) -> PurePosixPath | None:
    mounts = parse_mounts(procfs.read("/proc/self/mountinfo") or "")
    return next(_groups("memory", procfs.read(f"/proc/{pid}/cgroup") or "", mounts), None)


def _groups(controller: str, membership: str, mounts: list[MountEntry]) -> Iterator[PurePosixPath]:
    """The folder of the target's cgroup, then those of its ancestors, which limit it too."""
    rows = (line.split(":", 2) for line in membership.splitlines())
    paths = {name: row[2] for row in rows if len(row) == 3 for name in row[1].split(",")}
    if controller in paths:
        path = paths[controller]
        mounts = [m for m in mounts if m.type == "cgroup" and controller in m.options.split(",")]
    elif "" in paths:
        path = paths[""]
        mounts = [m for m in mounts if m.type == "cgroup2"]
    else:
        return
    group = PurePosixPath(path)
    # The last mount on a path is the visible one. A path with ".." lies outside our namespace.
    mount = next((m for m in reversed(mounts) if group.is_relative_to(m.root)), None)
    if mount and ".." not in group.parts:
        relative = group.relative_to(mount.root)
        yield from (mount.path / each for each in (relative, *relative.parents))


def _quota(folder: PurePosixPath) -> Quota | None:
    limit = (
        procfs.read(f"{folder}/cpu.max")
        or " ".join(procfs.read(f"{folder}/cpu.cfs_{n}_us") or "" for n in ("quota", "period"))
    ).split()
    if len(limit) != 2 or not limit[0].isdigit():
        return None
    stat = procfs.fields(f"{folder}/cpu.stat") or {}
    throttled = int(stat.get("throttled_usec", 0)) / 1e6 + int(stat.get("throttled_time", 0)) / 1e9
    return Quota(printable(str(folder)), int(limit[0]) / int(limit[1]), throttled)


def _tightest_memory(folders: Iterator[PurePosixPath]) -> tuple[int | None, int | None]:
    limits = ((limit, folder) for folder in folders if (limit := _memory_limit(folder)))
    limit, folder = min(limits, key=lambda pair: pair[0], default=(None, None))
    return limit, _memory_used(folder) if folder else None


def _memory_used(folder: PurePosixPath) -> int | None:
    """Usage less the page cache, which fills any limit and is dropped when room is needed."""
    text = procfs.read(f"{folder}/memory.current") or procfs.read(f"{folder}/memory.usage_in_bytes")
    stat = procfs.fields(f"{folder}/memory.stat")
    if not text or not stat:
        return None
    droppable = ("inactive_file", "active_file", "slab_reclaimable")
    if "total_rss" in stat:  # v1's usage also counts the kernel's caches, and does not list them.
        return int(stat["total_rss"]) + int(stat.get("total_shmem", 0))
    return max(0, int(text) - sum(int(stat.get(name, 0)) for name in droppable))


def _memory_limit(folder: PurePosixPath) -> int | None:
    """Above `memory.high`, which Slurm sets, the kernel slows the job to a crawl."""
    names = ("max", "high", "limit_in_bytes")
    texts = ((procfs.read(f"{folder}/memory.{name}") or "").strip() for name in names)
    return min((int(t) for t in texts if t.isdigit() and int(t) < _NO_LIMIT), default=None)
