"""Tells which Slurm job and step a process belongs to, also when its environment was wiped."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from trainmon.probes.linux import procfs

_JOB_GROUP = re.compile(r"^[^:\n]*:[^:\n]*:(.*slurm.*?)/step_[^/\n]+", re.M)
_STEP_DAEMON = re.compile(r"slurmstepd: \[([0-9]+)\.(\w*)")

_NUMBER = re.compile(r"([0-9]{1,12})")
_NUMBERED_GROUP = re.compile(r"/job_([0-9]+)$")


class SlurmJob(NamedTuple):
    numbers: frozenset[str]
    """A heterogeneous job has one for each component."""
    node: str
    step: str = ""
    """The only one that counts, if one is given."""

    @classmethod
    def parse(cls, text: str) -> "SlurmJob":
        numbers, _, node = text.partition(":")
        node, _, step = node.partition(":")
        return cls(frozenset(numbers.split(",")), node, step)

    def holds(self, pid: int, parents: dict[int, int]) -> bool:
        """Asked from within a step of that job."""
        return self._is_in_the_job(pid, parents) and self.step in ("", step_of(pid, parents))

    def _is_in_the_job(self, pid: int, parents: dict[int, int]) -> bool:
        if (own := self._by_variables(pid)) is not None:
            return own
        if group := _job_group(pid):
            # Newer releases name it by an id that no variable gives, but it is ours too.
            numbered = any(group.endswith(f"/job_{number}") for number in self.numbers)
            if numbered or group == _job_group(os.getpid()):
                return True
        for above in _ancestors(pid, parents):
            if daemon := _STEP_DAEMON.match(procfs.arguments(above)[0]):
                return daemon[1] in self.numbers
            if (inherited := self._by_variables(above)) is not None:
                return inherited
        return False

    def _by_variables(self, pid: int) -> bool | None:
        found = procfs.environment(pid, ("SLURM_JOB_ID", "SLURMD_NODENAME")) or {}
        if len(found) < 2:
            return None
        return found["SLURM_JOB_ID"] in self.numbers and found["SLURMD_NODENAME"] == self.node


def step_of(pid: int, parents: dict[int, int]) -> str | None:
    """The number of a process's job step, or a name such as "batch"."""
    for each in (pid, *_ancestors(pid, parents)):
        if own := (procfs.environment(each, ("SLURM_STEP_ID",)) or {}).get("SLURM_STEP_ID"):
            return own
        if daemon := _STEP_DAEMON.match(procfs.arguments(each)[0]):
            return daemon[2]
    return None


def is_srun(pid: int) -> bool:
    """Whether it is an srun, and not the child that each forks to clean up after it."""
    stat = procfs.stat(pid)
    if stat is None or stat.name != "srun":
        return False
    parent = procfs.stat(stat.parent)
    return parent is None or parent.name != "srun"


def job_id(pid: int) -> str | None:
    """The id under which squeue lists a process's job. For a task of an array, that is 4711_3."""
    names = ("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID")
    found = procfs.environment(pid, names) or {}
    parts = [found.get(name, "") for name in names]
    return "_".join(parts) if all(map(_NUMBER.fullmatch, parts)) else job_number(pid)


def job_number(pid: int) -> str | None:
    """That of the job which a process belongs to, by its variable, its cgroup or its ancestors."""
    seen: set[int] = set()
    while pid and pid not in seen:
        seen.add(pid)
        variable = (procfs.environment(pid, ("SLURM_JOB_ID",)) or {}).get("SLURM_JOB_ID", "")
        found = (
            _NUMBER.fullmatch(variable)
            or _NUMBERED_GROUP.search(_job_group(pid) or "")
            or _STEP_DAEMON.match(procfs.arguments(pid)[0])
        )
        if found:
            return found[1]
        pid = stat.parent if (stat := procfs.stat(pid)) else 0
    return None


def _job_group(pid: int) -> str | None:
    found = _JOB_GROUP.search(procfs.read(f"/proc/{pid}/cgroup") or "")
    return found[1] if found else None


def _ancestors(pid: int, parents: dict[int, int]) -> Iterator[int]:
    seen = {pid}
    while (pid := parents.get(pid, 0)) and pid not in seen:
        seen.add(pid)
        yield pid
