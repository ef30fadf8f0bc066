"""Lists the host's jobs again and again, even while one of its processes hangs every read.

A process that is stuck while it holds its memory's lock, as on a dead mount, blocks whoever reads
its command line, its environment or its mappings. `ps` hangs on it too.
"""

import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from functools import partial
from typing import NamedTuple, TypeVar

from trainmon.probes.host_reader import HostReader
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import Target
from trainmon.probes.ranks.listing import row_of
from trainmon.probes.ranks.search import jobs_here
from trainmon.schema.jobs import JobRow

T = TypeVar("T")
_FOR_A_LISTING = 2.0  # Seconds. It takes a tenth of that. A false alarm only costs a search.
_FOR_A_PROCESS = 1.0  # Seconds. A job holds the lock for less, even to map gigabytes.


class ListedJob(NamedTuple):
    row: JobRow
    family: frozenset[int]
    """The PIDs of its trainers and all beneath them."""
    slurm_job: str | None


class Listing(NamedTuple):
    jobs: dict[Target, ListedJob]
    """By the process to attach to. One that hangs a read is listed as it was last seen."""
    cpu_time: float


class Lister:
    """Of all users, or with `slurm_job` of that job alone."""

    def __init__(self, host: HostReader, slurm_job: str | None = None) -> None:
        self._host, self._slurm_job = host, slurm_job
        self._jobs: dict[Target, ListedJob] = {}
        self._stuck: dict[int, Future[None]] = {}

    def read(self, on_gpus: Collection[int] = ()) -> Listing:
        """`on_gpus` are the PIDs that the driver lists."""
        self._stuck = {pid: read for pid, read in self._stuck.items() if not read.done()}
        self._host.stuck = frozenset(self._stuck)
        attempt, patience = _in_a_thread(partial(self._list, on_gpus)), _FOR_A_LISTING
        while not wait([attempt], patience).done:
            if self._find_stuck():
                attempt = _in_a_thread(partial(self._list, on_gpus))
            else:
                patience *= 2
        jobs, cpu_time = attempt.result()
        kept = {
            head: job
            for head, job in self._jobs.items()
            if head.alive() and not self._host.stuck.isdisjoint({head.pid, *job.family})
        }
        self._jobs = jobs | kept
        return Listing(self._jobs, cpu_time)

    def _list(self, on_gpus: Collection[int]) -> Listing:
        began = time.thread_time()
        lineage, jobs = self._host.readable(self._host.lineage()), {}
        for job in jobs_here(lineage, self._slurm_job, everybodys=True, on_gpus=on_gpus):
            pids = [each.pid for each in job.trainers]
            family = frozenset(pids).union(*map(lineage.descendants, pids))
            slurm_job = job.head.describe().slurm_job
            jobs[job.head] = ListedJob(row_of(job, lineage), family, slurm_job)
        return Listing(jobs, time.thread_time() - began)

    def _find_stuck(self) -> bool:
        """Tries each process in turn, and says whether another one hangs."""
        before = len(self._stuck)
        for pid in self._host.lineage().parents.keys() - self._stuck.keys():
            read = _in_a_thread(partial(_read_under_its_lock, pid))
            if not wait([read], _FOR_A_PROCESS).done:
                self._stuck[pid] = read
        self._host.stuck = frozenset(self._stuck)
        return len(self._stuck) > before


def _read_under_its_lock(pid: int) -> None:
    procfs.arguments(pid)
    procfs.environment(pid, ())
    procfs.read(f"/proc/{pid}/maps")


def _in_a_thread(work: Callable[[], T]) -> Future[T]:
    """On a daemon, since an executor's thread that hangs would block our exit."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, name="listing", daemon=True).start()
    return result
