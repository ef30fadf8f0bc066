"""The target's CPU quota and memory limits, from cgroups v1 and v2."""

import os
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Literal

from trainmon.probes import procfs
from trainmon.probes.guard import Unavailable
from trainmon.probes.masking import printable
from trainmon.probes.mounts import MountEntry, parse_mounts
from trainmon.records.tick import Limits, Quota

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
        memory = filter(None, map(_memory_limit, _groups("memory", membership, self._mounts)))
        return Limits(
            quota=min(quotas, key=lambda quota: quota.cores, default=None),
            memory=min(memory, default=None),
            shared_memory=self._shared_memory(),
            scheduler=self._scheduler(membership),
        )

    def _shared_memory(self) -> int | None:
        try:
            space = os.statvfs(f"{self._proc}/{self._pid}/root/dev/shm")
        except OSError:
            return None
        return space.f_blocks * space.f_frsize or None

    def _scheduler(self, membership: str) -> Literal["slurm", "kubernetes", "container"] | None:
        variables = procfs.environment(self._pid, ("SLURM_JOB_ID", "KUBERNETES_SERVICE_HOST")) or {}
        if "SLURM_JOB_ID" in variables or "/slurm" in membership:
            return "slurm"
        if "KUBERNETES_SERVICE_HOST" in variables or "kubepods" in membership:
            return "kubernetes"
        in_docker = os.path.exists(f"{self._proc}/{self._pid}/root/.dockerenv")
        return "container" if in_docker or "docker" in membership else None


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


def _memory_limit(folder: PurePosixPath) -> int | None:
    text = procfs.read(f"{folder}/memory.max") or procfs.read(f"{folder}/memory.limit_in_bytes")
    limit = (text or "").strip()
    return int(limit) if limit.isdigit() and int(limit) < _NO_LIMIT else None
