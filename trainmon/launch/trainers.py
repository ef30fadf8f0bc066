"""Finds the trainers or launchers to record, beneath a command that may only be a wrapper."""

import threading
from collections.abc import Iterator

from trainmon.probes.clock import now
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import WORKER_NAME, Target, runs_python
from trainmon.probes.linux.tree import Lineage, ProcessTree
from trainmon.probes.ranks.activity import cpu_time
from trainmon.probes.ranks.candidate import is_launcher, runs_torch
from trainmon.probes.ranks.grouping import FoundJob
from trainmon.probes.ranks.slurm import is_srun
from trainmon.probes.ranks.wrappers import NO_MERE_CHECK, Scout

_LOOK_EVERY, _QUICK_LOOKS, _QUICK_FOR = 1.0, 0.05, 1.0
_REAL_WORK = 60.0
"""CPU seconds. Imports and preparations take less."""


class Trainers:
    """One after another. Each is expected to have ended, or given way, before the next."""

    def __init__(self, command: Target, stop: threading.Event) -> None:
        self._command, self._stop, self._tree = command, stop, ProcessTree()
        self._scout = Scout(command)
        self._wrappers: list[Scout] = []
        self._seen: set[Target] = set()
        self._born_after = self._used = 0.0
        self._has_torch = False
        self._successor: Target | None = None

    def __iter__(self) -> Iterator[Target]:
        began = now()
        while self.goes_on():
            if trainer := self._successor or self._next(self._tree.read()):
                self._seen.add(trainer)
                self._scout, self._successor, self._used = Scout(trainer), None, 0.0
                self._has_torch = runs_torch(trainer) is not False
                yield trainer
                self._born_after = now() - NO_MERE_CHECK  # Its fellow ranks are no new trainers.
            else:
                self._stop.wait(_QUICK_LOOKS if now() - began < _QUICK_FOR else _LOOK_EVERY)

    def goes_on(self) -> bool:
        return self._command.alive() and not self._stop.is_set()

    def gives_way(self) -> bool:
        """Whether the current one has turned out not to be the trainer. Ask once a tick."""
        current = self._scout.root
        if self._successor is None and not is_launcher(current.pid):
            lineage, self._used = self._tree.read(), max(self._used, cpu_time(current.pid))
            self._has_torch |= bool(runs_torch(current))
            if found := self._choose(self._scout.poll(lineage), current, lineage):
                self._wrappers.append(self._scout)
            elif self._wrappers and not self._has_torch:
                wrapper = self._wrappers[-1]
                found = self._choose(wrapper.poll(lineage), wrapper.root, lineage)
                found = self._wrappers.pop().root if wrapper.root_trains else found
            self._successor = found
        return self._successor is not None

    def was_a_prelude(self, first_step: float | None) -> bool:
        """Of the one that has just been recorded: whether the next may have its file."""
        if self._used > _REAL_WORK:
            return False
        if self._successor:
            return first_step is None or first_step > self._successor.started
        return first_step is None and bool(self._wrappers) and not self._has_torch

    def _next(self, lineage: Lineage) -> Target | None:
        self._wrappers = [each for each in self._wrappers if each.root.alive()]
        if self._wrappers:
            if (wrapper := self._wrappers[-1]).root_trains:
                return self._wrappers.pop().root
            return self._choose(wrapper.poll(lineage), wrapper.root, lineage)
        if self._command not in self._seen and runs_python(self._command.pid):
            return self._command
        if self._is_new_srun(self._command):
            return self._command
        below = (_target(pid) for pid in sorted(lineage.descendants(self._command.pid)))
        return next((each for each in below if each and self._is_new(each)), None)

    def _choose(self, jobs: list[FoundJob], wrapper: Target, lineage: Lineage) -> Target | None:
        """A job without torch is taken only in place of the command itself."""
        for job in jobs:
            head = _starter_of(job, lineage) if job.ranked else next(iter(job.trainers))
            wanted = job.ranked or runs_torch(head) or self._seen == {wrapper}
            if wanted and head not in self._seen:
                return head
        return None

    def _is_new(self, target: Target) -> bool:
        old_enough = self._born_after <= target.started <= now() - NO_MERE_CHECK
        is_a_trainer = old_enough and target not in self._seen and bool(runs_torch(target))
        return is_a_trainer or self._is_new_srun(target)

    def _is_new_srun(self, target: Target) -> bool:
        """A brief one, as of `srun hostname`, is not worth a step of ours."""
        old_enough = target.started <= now() - NO_MERE_CHECK
        return old_enough and target not in self._seen and is_srun(target.pid)


def _starter_of(job: FoundJob, lineage: Lineage) -> Target:
    """The Python that started all ranks outlives their restarts, and has the job's exit status."""
    parents = {lineage.parents.get(each.pid, 0) for each in job.trainers}
    if job.launchers or len(parents) > 1 or not runs_python(parent := parents.pop()):
        return job.head
    return _target(parent) or job.head


def _target(pid: int) -> Target | None:
    stat = procfs.stat(pid)
    return Target(pid, stat.started) if stat and stat.name != WORKER_NAME else None
