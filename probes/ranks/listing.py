"""Describes the training jobs on this host, for `ps` and `top`."""

import contextlib
import pwd

from trainmon.probes.clock import now
from trainmon.probes.gpu.cuda import has_context
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import WORKER_NAME
from trainmon.probes.linux.tree import Lineage, ProcessTree
from trainmon.probes.masking.patterns import printable
from trainmon.probes.ranks.grouping import FoundJob
from trainmon.probes.ranks.search import jobs_here, owner_of
from trainmon.schema.jobs import JobRow


def list_jobs(everybodys: bool = False) -> list[JobRow]:
    """The likeliest first: an idle notebook has loaded torch too."""
    lineage = ProcessTree().read()
    rows = (row_of(job, lineage) for job in jobs_here(lineage, everybodys=everybodys))
    return sorted(rows, key=lambda r: (not (r.workers or r.trainers[1:] or r.cuda), -r.cpu))


def row_of(job: FoundJob, lineage: Lineage) -> JobRow:
    trainers = sorted(each.pid for each in job.trainers)
    family = {pid for each in trainers for pid in (each, *lineage.descendants(each))}
    stats = {pid: stat for pid in sorted(family) if (stat := procfs.stat(pid))}
    seconds = max(0.1, now() - job.head.started)
    used = sum(each.user_time + each.system_time + each.reaped_time for each in stats.values())
    return JobRow(
        pid=job.head.pid,
        user=_name_of(owner_of(job.head.pid)),
        command=job.head.describe().command,
        trainers=trainers,
        workers=[pid for pid, each in stats.items() if each.name == WORKER_NAME],
        seconds=round(seconds, 1),
        cpu=round(used / seconds, 2),
        memory_bytes=sum(each.memory for each in stats.values()),
        cuda=has_context(trainers[0]),
    )


def _name_of(user: int | None) -> str | None:
    if user is None:
        return None
    with contextlib.suppress(KeyError):
        return printable(pwd.getpwuid(user).pw_name)
    return str(user)
