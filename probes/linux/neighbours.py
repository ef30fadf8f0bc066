"""Names the other processes that compete for the job's cores."""

import os
import time
from collections.abc import Sequence

from trainmon.probes.clock import now
from trainmon.probes.linux import procfs
from trainmon.probes.masking.patterns import printable
from trainmon.schema.tick import Neighbour, Process

_WORTH_A_SCAN = 0.1
"""Cores' worth of run-queue wait below which nobody can be in the job's way."""
_SCAN_BUDGET = 0.005
_AFTER_BASELINE = 0.9
_BUSY = 0.05
_MOST_NAMED = 8


class NeighbourProbe:
    """Reads every process on the host, so it does that only while the job waits for cores."""

    def __init__(self) -> None:
        self._queued: dict[int, float] = {}
        self._checked = 0.0
        self._cpu_times: dict[tuple[int, float], float] = {}
        self._scanned = 0.0
        self._next_scan = 0.0

    def read(self, job: Sequence[Process]) -> tuple[Neighbour, ...]:
        if not self._job_queues(job):
            self._cpu_times = {}
            return ()
        return self._scan(job) if now() >= self._next_scan else ()

    def _job_queues(self, job: Sequence[Process]) -> bool:
        before, self._queued = self._queued, {each.pid: each.queued or 0.0 for each in job}
        then, self._checked = self._checked, now()
        waited = sum(total - before.get(pid, 0.0) for pid, total in self._queued.items())
        return not before or waited >= _WORTH_A_SCAN * (self._checked - then)

    def _scan(self, job: Sequence[Process]) -> tuple[Neighbour, ...]:
        ours = {os.getpid(), *(each.pid for each in job)}
        cores = {core for each in job for core in each.cores}
        before, self._cpu_times = self._cpu_times, {}
        then, self._scanned = self._scanned, now()
        cpu_before = time.thread_time()
        seconds = self._scanned - then
        busy = []
        for pid in procfs.numbered("/proc") or ():
            stat = procfs.stat(pid)
            if stat is None or pid in ours or stat.parent in ours:
                continue
            total = self._cpu_times[pid, stat.started] = stat.user_time + stat.system_time
            used = total - before.get((pid, stat.started), total)
            if used >= _BUSY * seconds and stat.last_core in cores:
                busy.append(Neighbour(pid, printable(stat.name), used, seconds))
        # A baseline says nothing until the next scan, so that one comes soon.
        rest = (time.thread_time() - cpu_before) / _SCAN_BUDGET if before else _AFTER_BASELINE
        self._next_scan = self._scanned + rest
        return tuple(sorted(busy, key=lambda each: -each.cpu_time)[:_MOST_NAMED])
