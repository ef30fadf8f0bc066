"""Checks the PID that the user gave, and pins down which process it means."""

import os
import socket
from dataclasses import dataclass
from functools import lru_cache, partial
from posixpath import basename

from trainmon.errors import UserError
from trainmon.probes.linux import procfs
from trainmon.probes.linux.paths import existing_for
from trainmon.probes.linux.refusal import hidden
from trainmon.probes.masking.arguments import shown_command
from trainmon.probes.masking.patterns import printable
from trainmon.probes.ranks.slurm import job_id
from trainmon.schema.tick import Job

WORKER_NAME = "pt_data_worker"
"""What torch 2.5 and later call a DataLoader worker's main thread."""


@dataclass(frozen=True)
class Target:
    """A process. The start time tells it from a later one with the same PID."""

    pid: int
    started: float

    def alive(self) -> bool:
        stat = procfs.stat(self.pid)
        return stat is not None and stat.started == self.started and not stat.dead

    def describe(self) -> Job:
        command = _command(self, tuple(procfs.arguments(self.pid)))
        return Job(self.pid, printable(socket.gethostname()), command, _slurm_job(self))


def find_target(pid: int) -> Target:
    """The process that `pid` names. A DataLoader worker stands for its trainer."""
    if not os.path.exists("/proc/self/stat"):
        raise UserError("trainmon needs Linux, with /proc mounted.")
    stat, status = procfs.stat(pid), procfs.fields(f"/proc/{pid}/status")
    if stat is None or status is None:
        raise UserError(str(hidden(pid) or f"There is no process with PID {pid} on this host."))
    if (process := int(status.get("Tgid", pid))) != pid:
        raise UserError(f"{pid} is a thread of process {process}: use PID {process}.")
    if stat.dead:
        raise UserError(f"Process {pid} has already ended (it is a zombie).")
    if stat.name == WORKER_NAME and (owner := _owner_of_worker(stat.parent)):
        return owner
    return Target(pid, stat.started)


def runs_python(pid: int) -> bool | None:
    """Judged by what is mapped, since jobs rename themselves. None if we may not look."""
    files = procfs.mapped_files(pid)
    if files is None:
        return None
    return any("python" in basename(path) for path, _ in files)


def is_fork_server(pid: int) -> bool:
    return any("multiprocessing.forkserver" in each for each in procfs.arguments(pid))


@lru_cache(maxsize=256)
def _command(target: Target, arguments: tuple[str, ...]) -> str:
    """Kept, so that a job stays equal to itself when a path among its arguments appears."""
    return shown_command(arguments, partial(existing_for, target.pid))


@lru_cache(maxsize=256)
def _slurm_job(target: Target) -> str | None:
    """Kept, since a job that renames itself wipes its variables."""
    return job_id(target.pid)


def _owner_of_worker(parent: int) -> Target | None:
    stat = procfs.stat(parent)
    if stat and is_fork_server(parent):
        return _owner_of_worker(stat.parent)
    return Target(parent, stat.started) if stat and runs_python(parent) is not False else None
