"""Finds the jobs beneath a Python process that leaves the training to another.

A trainer's helpers, environments and evaluations load torch too. So a process that has loaded it
is taken for a wrapper only while it rests, and one beneath it is seen to train.
"""

import threading

from trainmon.probes.clock import now
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import Target, runs_python
from trainmon.probes.linux.tree import Lineage
from trainmon.probes.ranks import activity
from trainmon.probes.ranks.candidate import runs_torch
from trainmon.probes.ranks.grouping import FoundJob, jobs_among

NO_MERE_CHECK = 3.0
"""Scripts often start with a Python that only prints torch's version."""
_RESTING, _WORKING = 0.05, 0.15
_FAR_MORE = 1.5
"""Times its wrapper's CPU time, since both have paid for the same imports."""
_SOONEST, _LATEST = 0.9, 30.0
_LONGER_EACH_TIME = 0.5


class Scout:
    """Looks beneath one process, again and again."""

    def __init__(self, root: Target) -> None:
        self.root = root
        self._trainers: set[int] = set()
        self._sampled, self._samples = 0.0, 0
        self._below: list[int] = []
        self._changed = self._looked = 0.0
        self._has_delegated = False
        self._found: list[FoundJob] = []
        self._thread: threading.Thread | None = None

    def search(self, lineage: Lineage) -> list[FoundJob]:
        """The likeliest first, and none if the root may be the trainer. It may take seconds."""
        below = lineage.descendants(self.root.pid)
        if not below or self._trains(self.root.pid, lineage) or not any(map(runs_python, below)):
            return []
        shares = activity.cpu_shares([self.root.pid, *below])
        jobs = self._beneath(self.root, lineage, shares)
        return jobs or self._without_torch(below, shares)

    def poll(self, lineage: Lineage) -> list[FoundJob]:
        """What an earlier search found. Searches get rarer while no process comes or goes."""
        if (below := lineage.descendants(self.root.pid)) != self._below:
            self._below, self._changed = below, now()
        found, self._found = self._found, []
        rest = min(_LATEST, max(_SOONEST, (now() - self._changed) / 4))
        free = not (self._thread and self._thread.is_alive())
        open_question = (below or self._has_delegated) and not (found or self.root_trains)
        if free and open_question and now() - self._looked >= rest:

            def search() -> None:
                if self._has_delegated:
                    self._examine_root(lineage)
                self._found = self.search(lineage)
                self._has_delegated |= bool(self._found)

            self._looked = now()
            self._thread = threading.Thread(target=search, name="scout", daemon=True)
            self._thread.start()
        return [job for job in found if job.head.alive()]

    @property
    def root_trains(self) -> bool:
        return self.root.pid in self._trainers

    def _examine_root(self, lineage: Lineage) -> None:
        """What was taken for a wrapper may go on to train, once its child has ended."""
        pid = self.root.pid
        if not self._trains(pid, lineage) and runs_torch(self.root) and self._may_sample():
            shares = activity.cpu_shares([pid])
            if shares[pid] > _RESTING:
                self._sample(pid)

    def _beneath(self, top: Target, lineage: Lineage, shares: dict[int, float]) -> list[FoundJob]:
        has_torch, rests = runs_torch(top) is not False, shares.get(top.pid, 0.0) <= _RESTING
        below = lineage.descendants(top.pid)
        if not below or self._trains(top.pid, lineage) or (has_torch and not rests):
            return []
        jobs = jobs_among(below, lineage.parents)
        if ranked := [job for job in jobs if job.ranked]:
            return ranked
        jobs = [j for job in jobs for j in self._beneath(_first(job), lineage, shares) or [job]]
        jobs.sort(key=lambda job: -shares.get(_first(job).pid, 0.0))
        if sure := [job for job in jobs if job.ranked or self._is_proven(_first(job).pid)]:
            return sure
        if rests and not has_torch:
            jobs = [job for job in jobs if now() - _first(job).started >= NO_MERE_CHECK]
            return [job for job in jobs if activity.trains(_first(job).pid, lineage)] or jobs
        if jobs and self._works_for(top.pid, _first(jobs[0]).pid, lineage, shares):
            return jobs[:1]
        return []

    def _works_for(self, top: int, pid: int, lineage: Lineage, shares: dict[int, float]) -> bool:
        works, learns = shares.get(pid, 0.0) > _RESTING, None
        loads = activity.has_workers(pid, lineage)
        if works or loads:
            if not self._may_sample():
                return False
            if learns := self._sample(pid):
                return True
        # A trainer that hangs or starves shows no backward pass, and nor does one that is closed.
        used = sum(map(activity.cpu_time, (pid, *lineage.descendants(pid))))
        outworks = used > _FAR_MORE * activity.cpu_time(top)
        return outworks and (loads or (learns is None and activity.awaits_an_exit(top)))

    def _without_torch(self, below: list[int], shares: dict[int, float]) -> list[FoundJob]:
        """The one other Python program that does all the work, as a job of another framework."""
        root = self.root.pid
        working = [pid for pid in below if shares[pid] > _WORKING]
        if runs_torch(self.root) is not False or shares[root] > _RESTING or len(working) != 1:
            return []
        (pid,) = working
        apart = procfs.arguments(pid) != procfs.arguments(root) or activity.awaits_an_exit(root)
        stat = procfs.stat(pid)
        if stat and apart and runs_python(pid) and now() - stat.started >= NO_MERE_CHECK:
            return [FoundJob({Target(pid, stat.started): None})]
        return []

    def _trains(self, pid: int, lineage: Lineage) -> bool:
        """Remembered of the root, whose workers end with each epoch."""
        trains = pid in self._trainers or activity.trains(pid, lineage)
        if trains and pid == self.root.pid:
            self._trainers.add(pid)
        return trains

    def _is_proven(self, pid: int) -> bool:
        return pid in self._trainers or activity.has_run_backward(pid)

    def _may_sample(self) -> bool:
        """Less and less often while it shows nothing, since it is paid for beside the budget."""
        return now() - self._sampled >= min(_LATEST, self._samples * _LONGER_EACH_TIME)

    def _sample(self, pid: int) -> bool | None:
        learns = activity.is_seen_learning(pid)
        self._sampled, self._samples = now(), 0 if learns else self._samples + 1
        if learns:
            self._trainers.add(pid)
        return learns


def _first(job: FoundJob) -> Target:
    return next(iter(job.trainers))
