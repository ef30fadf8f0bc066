"""Searches the host for training jobs."""

import contextlib
import os
from collections.abc import Collection

from trainmon.errors import UserError
from trainmon.probes.linux import procfs
from trainmon.probes.linux.tree import Lineage
from trainmon.probes.ranks.grouping import FoundJob, jobs_among
from trainmon.probes.ranks.slurm import SlurmJob

_MOST_LISTED = 4


def jobs_here(
    lineage: Lineage,
    slurm_job: str | None = None,
    everybodys: bool = False,
    on_gpus: Collection[int] = (),
) -> list[FoundJob]:
    """The user's, or for root everybody's. `slurm_job` is its numbers and this node's name."""
    user = int(os.environ.get("SUDO_UID", os.geteuid())) or None
    pids = pythons_of(None if everybodys else user, lineage)
    if slurm_job:
        pids = [pid for pid in pids if SlurmJob.parse(slurm_job).holds(pid, lineage.parents)]
    return jobs_among(pids, lineage.parents, on_gpus)


def the_only_one(jobs: list[FoundJob]) -> int:
    """A distributed job wins over lone processes, such as an idle notebook."""
    jobs = [job for job in jobs if job.ranked] or jobs
    if len(jobs) > 1:
        raise UserError(f"{len(jobs)} training jobs run there. {choose_from(jobs)}")
    if not jobs:
        raise UserError("No process of yours has loaded torch there.")
    return jobs[0].head.pid


def pythons_of(user: int | None, lineage: Lineage) -> list[int]:
    """With no `user`, everybody's."""
    return [
        pid
        for pid in lineage.parents
        if pid != os.getpid() and user in (None, owner_of(pid)) and _may_be_python(pid)
    ]


def choose_from(jobs: list[FoundJob]) -> str:
    heads = (job.head for job in jobs[:_MOST_LISTED])
    listed = "; ".join(f"{head.pid} ({head.describe().command[-60:]})" for head in heads)
    return f"Give the PID of one: {listed}{'; ...' if jobs[_MOST_LISTED:] else ''}."


def _may_be_python(pid: int) -> bool:
    program = procfs.link(f"/proc/{pid}/exe") or procfs.arguments(pid)[0]
    return "python" in os.path.basename(program)


def owner_of(pid: int) -> int | None:
    with contextlib.suppress(OSError):
        return os.stat(f"/proc/{pid}").st_uid
    return None
