"""`record` as another trainmon starts it: it only samples, and ends when that one does."""

import contextlib
import math
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable

from trainmon.errors import UserError
from trainmon.probes.budget import Budget
from trainmon.probes.clock import now
from trainmon.probes.linux import procfs
from trainmon.probes.linux.tree import ProcessTree
from trainmon.probes.ranks.search import jobs_here, the_only_one
from trainmon.recording.sink import FileSink
from trainmon.recording.writer import Writer
from trainmon.sources.live import LiveSource
from trainmon.sources.routes import JOB_GONE, STAY_DENSE, Sighting

_STANDARD_INPUT, _STANDARD_OUTPUT = 0, 1
_UNHEARD_FOR = 60.0
_FOR_SLURM_TO_START_IT = 15.0


def collect(
    pid: int | None,
    duration: float | None,
    slurm_job: str | None,
    cores: float | None,
    resume: str | None,
) -> None:
    sys.dont_write_bytecode = True  # As root, it would leave root's files among the user's.
    pid = _survivor(Sighting.parse(resume)) if resume else pid or _find(slurm_job)
    budget = Budget(cores, remote=True)
    source = LiveSource(pid, duration or math.inf, budget=budget)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: source.stop())
    threading.Thread(target=hold_the_line, args=(source.stop, budget), daemon=True).start()
    sink = FileSink(os.dup(_STANDARD_OUTPUT), "standard output")
    writer = Writer(sink, flush_after=0.0)
    for reading in source:
        writer.add(reading)
        if sink.reader_gone:
            source.stop()
    writer.finish()
    sink.close()


def _survivor(seen: Sighting) -> int:
    """Start times count from the boot, which may itself be later than the sighting."""
    booted = time.time() - now()
    for pid in seen.pids:
        if (stat := procfs.stat(pid)) and not stat.dead and booted + stat.started <= seen.wall_time:
            return pid
    raise UserError(JOB_GONE)


def _find(slurm_job: str | None) -> int:
    deadline = time.monotonic() + (_FOR_SLURM_TO_START_IT if slurm_job else 0.0)
    while not (jobs := jobs_here(ProcessTree().read(), slurm_job)) and time.monotonic() < deadline:
        time.sleep(1.0)
    return the_only_one(jobs)


def hold_the_line(stop: Callable[[], None], budget: Budget | None = None) -> None:
    """The other side sends a byte a second. srun and a dead network never close our output.

    A route that passes no input on sends nothing at all, and then only a closed output ends us.
    """
    with contextlib.suppress(OSError):
        if not (first := os.read(_STANDARD_INPUT, 4096)):
            return
        if budget:
            budget.dense = STAY_DENSE in first
        while select.select([_STANDARD_INPUT], [], [], _UNHEARD_FOR)[0]:
            if not os.read(_STANDARD_INPUT, 4096):
                break
        stop()
