"""Tells the job from the processes that `trainmon run` keeps beside it."""

from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import Target
from trainmon.probes.linux.tree import Lineage

ADMIT = "TRAINMON_ADMIT"


def recorder_of(pid: int) -> int | None:
    named = (procfs.environment(pid, (ADMIT,)) or {}).get(ADMIT, "").partition(":")[0]
    return int(named) if named.isdecimal() else None


def job_of_run(pid: int, lineage: Lineage) -> Target | None:
    """If `pid` is `run` or one of its helpers. The job is the child that admits a sibling."""
    arguments = procfs.arguments(pid)
    near = (lineage.parents.get(pid, 0), pid, *lineage.children(pid))
    for fork in (each for each in near if procfs.arguments(each) == arguments):
        children = lineage.children(fork)
        for child in children:
            if recorder_of(child) in children and (stat := procfs.stat(child)) and not stat.dead:
                return Target(child, stat.started)
    return None
