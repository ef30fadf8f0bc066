"""The table of this host's jobs, which are looked at in turn."""

import os
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator

from trainmon.assembly.top import with_cards_shared
from trainmon.probes.budget import DEFAULT
from trainmon.probes.clock import now
from trainmon.probes.gpu.probe import Gpus
from trainmon.probes.guard import Guards, Repeated
from trainmon.probes.host_reader import HostReader, joined
from trainmon.probes.linux import procfs
from trainmon.probes.linux.refusal import hides_processes
from trainmon.probes.linux.target import Target
from trainmon.probes.masking.patterns import printable
from trainmon.probes.ranks.lister import Lister, Listing
from trainmon.schema.gpu import Gpu
from trainmon.schema.top import Top, by_waste
from trainmon.survey.job import SurveyedJob
from trainmon.survey.turns import Turns

_EVERY = 3.0  # Seconds. After 5, the driver's samples of the load are no longer trusted.
_GPU_READINGS = 4  # They span about as long as a look.
_FOR_LISTING = 0.15  # Of the budget. With 16 jobs, a new one then shows within half a minute.
_LISTING_PATIENCE = 30.0  # Seconds. It gets past a process that hangs in a few.
_HIDDEN = "Other users' jobs are hidden from you: /proc is mounted with hidepid."


class LocalSurvey:
    """Of every user's jobs, as far as the kernel shows them to this process."""

    def __init__(
        self,
        cores: float | None = None,
        slurm_job: str | None = None,
        host: HostReader | None = None,
    ) -> None:
        self._cores, self._name = cores or DEFAULT, printable(socket.gethostname())
        self._stop, self._news = threading.Event(), threading.Event()
        self._host, self._guards = host or HostReader(), Guards()
        self._lister = Lister(self._host, slurm_job)
        self._listing: Listing | None = None
        self._at_the_start: frozenset[Target] = frozenset()
        self._listing_since: float | None = None
        """When the listing that is under way began."""
        self._jobs: dict[Target, SurveyedJob] = {}
        self._readings: deque[Gpus] = deque(maxlen=_GPU_READINGS)
        self._gpus: tuple[Gpu, ...] = ()
        self.has_failed = False
        self._hides_others = not slurm_job and hides_processes()

    def look_again(self, pid: int) -> None:
        for head, job in self._jobs.copy().items():
            if head.pid == pid:
                job.expect_a_change()

    def stop(self) -> None:
        self._stop.set()
        self._news.set()

    def __iter__(self) -> Iterator[Top]:
        turns = Turns(self._cores, now(), _own_cpu_time())
        self._read_gpus()
        lister = Repeated("the host's jobs", self._list, self._stop)
        try:
            while True:
                self._news.wait(_EVERY)
                self._news.clear()
                if self._stop.is_set():
                    return
                turns.book(now(), _own_cpu_time(), self._being_looked_at())
                self._read_gpus()
                top = self._table(self._follow_jobs(), lister.problem)
                self._begin_looks(turns)
                yield top
        finally:
            self._close()

    def _list(self) -> float:
        """On a thread of its own. Returns the rest that pays for it."""
        self._listing_since, before = now(), self._listing
        on_gpus = {each.pid for gpu in self._gpus for each in gpu.processes or ()}
        listing = self._lister.read(on_gpus)
        if before is None:
            self._at_the_start = frozenset(listing.jobs)
        self._listing, self._listing_since = listing, None
        if before is None or listing.jobs.keys() != before.jobs.keys():
            self._news.set()
        return max(_EVERY, listing.cpu_time / (_FOR_LISTING * self._cores))

    def _read_gpus(self) -> None:
        self._guards.missing = []
        read = self._guards.ask("the GPUs", "gpu", lambda: self._host.gpus(self), Gpus())
        self._readings.append(read())
        self._gpus = joined(self._readings).gpus

    def _follow_jobs(self) -> Listing | None:
        """Adds the new ones, drops those that have ended, and takes the looks that are done."""
        listing, known = self._listing, self._jobs
        self._jobs = {}
        for head, listed in listing.jobs.items() if listing else ():
            if head.alive():
                job = known.pop(head, None) or SurveyedJob(listed, head in self._at_the_start)
                job.listed, self._jobs[head] = listed, job
                job.take_outcome()
        _end_looks(known)
        return listing

    def _being_looked_at(self) -> list[SurveyedJob]:
        return [job for job in self._jobs.values() if job.is_being_looked_at]

    def _begin_looks(self, turns: Turns) -> None:
        waiting = [job for job in self._jobs.values() if job.visit is None]
        while job := turns.next(waiting, self._being_looked_at()):
            job.look(self._host, self._news.set)
            waiting = [each for each in waiting if each is not job]

    def _table(self, listing: Listing | None, failure: str | None) -> Top:
        jobs = list(self._jobs.values())
        rows = with_cards_shared([job.row(self._name, self._gpus) for job in jobs])
        for job, row in zip(jobs, rows, strict=True):
            job.notice_changes(row)
        if (since := self._listing_since) and now() - since > _LISTING_PATIENCE:
            failure = failure or "Listing the host's processes does not answer."
        problems = [_HIDDEN] * self._hides_others + ([failure] if failure else [])
        listed = {pid for job in jobs for pid in (job.listed.row.pid, *job.listed.family)}
        problems += map(_left_out, sorted(self._host.stuck - listed))
        awaited = any(job.is_of_the_first_round for job in jobs)
        self.has_failed = failure is not None
        complete = bool(listing or failure) and not awaited
        return Top(jobs=by_waste(rows), problems=problems, complete=complete)

    def _close(self) -> None:
        self._stop.set()
        _end_looks(self._jobs)
        self._guards.close()
        self._host.forget(self)


def _left_out(pid: int) -> str:
    name = printable((procfs.read(f"/proc/{pid}/comm") or "").strip())
    return f"Reading process {pid} ({name}) hangs, as on a dead mount, so it is left out."


def _end_looks(jobs: dict[Target, SurveyedJob]) -> None:
    for job in jobs.values():
        if job.visit:
            job.visit.stop()


def _own_cpu_time() -> float:
    """With that of the py-spy runs that have ended."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system
