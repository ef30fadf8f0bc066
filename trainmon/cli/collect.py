"""`record` as another trainmon starts it: it only samples, and ends when that one does."""

import contextlib
import math
import os
import select
import signal
import sys
import threading
import time

from trainmon.cli.stand_in import StandIn
from trainmon.errors import UserError
from trainmon.probes.budget import Budget
from trainmon.probes.clock import now
from trainmon.probes.linux import procfs
from trainmon.probes.linux.tree import ProcessTree
from trainmon.probes.ranks.grouping import FoundJob
from trainmon.probes.ranks.search import jobs_here, the_only_one
from trainmon.probes.ranks.slurm import step_of
from trainmon.probes.ranks.wrappers import NO_MERE_CHECK
from trainmon.recording.sink import FileSink
from trainmon.recording.writer import Writer
from trainmon.sources.live import LiveSource
from trainmon.sources.routes import JOB_GONE, STAY_DENSE, WAIT, Sighting

_STANDARD_INPUT, _STANDARD_OUTPUT = 0, 1
_UNHEARD_FOR = 60.0
_FOR_SLURM_TO_START_IT = 15.0
_FOR_RANKS_TO_MEET = 15.0  # Seconds. Until then, the tasks of a step look like as many jobs.
_SOONEST, _LATEST = 1.0, 5.0  # Seconds between searches, each of which reads every process.


def collect(
    pid: int | None,
    duration: float | None,
    slurm_job: str | None,
    cores: float | None,
    resume: str | None,
    stand_in_for: str | None = None,
) -> None:
    sys.dont_write_bytecode = True  # As root, it would leave root's files among the user's.
    line = Line()
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: line.closed.set())
    stand_in = StandIn.parse(stand_in_for) if stand_in_for else None
    pid = _survivor(Sighting.parse(resume)) if resume else pid or _find(slurm_job, line)
    budget = Budget(cores, remote=True)
    source = LiveSource(pid, duration or math.inf, budget=budget)
    threading.Thread(target=_stop_with, args=(line, source), daemon=True).start()
    sink = FileSink(os.dup(_STANDARD_OUTPUT), "standard output")
    writer = Writer(sink, flush_after=0.0)
    for reading in source:
        budget.dense = line.asks(STAY_DENSE)
        writer.add(reading)
        if stand_in:
            stand_in.watch()
        if sink.reader_gone:
            source.stop()
    writer.finish()
    if stand_in:
        stand_in.take_over_if_killed()
    sink.close()


def _survivor(seen: Sighting) -> int:
    """Start times count from the boot, which may itself be later than the sighting."""
    booted = time.time() - now()
    for pid in seen.pids:
        if (stat := procfs.stat(pid)) and not stat.dead and booted + stat.started <= seen.wall_time:
            return pid
    raise UserError(JOB_GONE)


def _find(slurm_job: str | None, line: "Line") -> int:
    began, tree = now(), ProcessTree()
    deadline = began + (_FOR_SLURM_TO_START_IT if slurm_job else 0.0)
    while True:
        lineage = tree.read()
        jobs = jobs_here(lineage, slurm_job)
        if line.asks(WAIT):
            if pid := _ready(jobs, lineage.parents):
                return pid
        elif jobs or now() >= deadline:
            return the_only_one(jobs)
        if line.closed.wait(min(_LATEST, max(_SOONEST, (now() - began) / 20))):
            return the_only_one(jobs)


def _ready(jobs: list[FoundJob], parents: dict[int, int]) -> int | None:
    """The job to watch, among processes that may have only just started."""
    if any(job.ranked for job in jobs):
        return the_only_one(jobs)
    age = now() - min((job.head.started for job in jobs), default=now())
    if age < (NO_MERE_CHECK if len(jobs) == 1 else _FOR_RANKS_TO_MEET):
        return None
    steps = {step_of(job.head.pid, parents) or "" for job in jobs}
    if len(steps) == 1 and steps.pop().isdecimal():
        return min(job.head.pid for job in jobs)  # The others are added once they join it.
    return the_only_one(jobs)


def _stop_with(line: "Line", source: LiveSource) -> None:
    line.closed.wait()
    source.stop()


class Line:
    """The other side sends a byte a second. srun and a dead network never close our output.

    A route that passes no input on sends nothing at all, and then only a closed output ends us.
    """

    def __init__(self) -> None:
        self.closed = threading.Event()
        self._first = b""
        threading.Thread(target=self._listen, daemon=True).start()

    def asks(self, wish: bytes) -> bool:
        return wish in self._first

    def _listen(self) -> None:
        with contextlib.suppress(OSError):
            self._first = os.read(_STANDARD_INPUT, 4096)
            if not self._first:
                return
            while select.select([_STANDARD_INPUT], [], [], _UNHEARD_FOR)[0]:
                if not os.read(_STANDARD_INPUT, 4096):
                    break
            self.closed.set()
