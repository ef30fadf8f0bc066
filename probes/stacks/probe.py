"""Samples the trainer and its workers with py-spy, in short runs and within the budget.

py-spy cannot stream, so each of three lanes starts it again and again: the trainer's threads,
the trainer's GIL holder, and one worker at a time. For a trainer with a crowd of Python threads,
the first lane does the work of the first two, without py-spy.
"""

import queue
import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from trainmon.probes.budget import CALM, Allowance, Budget, first_guess
from trainmon.probes.clock import now
from trainmon.probes.guard import Denied, Repeated, Unavailable, drain
from trainmon.probes.linux import procfs
from trainmon.probes.linux.processes import Family
from trainmon.probes.linux.refusal import failure
from trainmon.probes.linux.target import Target, runs_python
from trainmon.probes.source.notebook import Notebook
from trainmon.probes.stacks.direct import DirectSampler
from trainmon.probes.stacks.pyspy import PySpy, Run
from trainmon.probes.stacks.traces import gil_of, tracks_of
from trainmon.probes.waits.probe import awaits_a_pipe
from trainmon.schema.samples import GilProfile, Track
from trainmon.torn import TornStacks


class _Parts(NamedTuple):
    """Of what a rank may spend on samples."""

    trainer: float
    gil: float
    worker: float
    saved_by_glimpses: float
    """What the trainer gains while nobody waits for the workers."""


_IN_CALM = _Parts(0.51, 0.17, 0.32, 0.22)
"""Starting py-spy takes half of a small lane's part, so none can be smaller."""
_IN_A_CLOSER_LOOK = _Parts(0.56, 0.16, 0.28, 0.1)
"""A verdict rests on the trainer's samples. Most of what glimpses save is left to the job."""
_NOTHING_TO_DO = 0.1
_DIRECT_READ_COST, _GIL_READ_COST = 0.0005, 0.0001
"""CPU seconds, as measured on a plain loop. They only set the first run's rate."""
_GLIMPSE, _GLIMPSE_EVERY = (2, 3), 40.0
"""The rate and length of a run on workers that nobody waits for, and the time between two."""
_NO_MERE_BAD_LUCK = 8
_ALL_FAILED = "py-spy reads no frame, as when a script's path is not valid UTF-8."


class StackProbe:
    def __init__(self, target: Target, stop: threading.Event, budget: Budget) -> None:
        self.python_threads: frozenset[int] = frozenset()
        self.in_worker_loop: dict[int, bool] = {}
        self._target, self._stop = target, stop
        self._budget = budget
        self._family = Family()
        self._visited: dict[int, float] = {}
        self._tracks: queue.SimpleQueue[Track] = queue.SimpleQueue()
        self._gil: queue.SimpleQueue[GilProfile] = queue.SimpleQueue()
        self._torn = TornStacks(target.pid)
        self._notebook = Notebook.of_process(target.pid)
        self._spies: list[PySpy] = []
        self._lanes: list[Repeated] = []
        self._direct = DirectSampler(target, self._torn, stop)
        self._direct_allowance = Allowance(self._parts.trainer, _DIRECT_READ_COST, budget)
        self._crowded: bool | None = None
        parts, guess = self._parts, first_guess(procfs.thread_count(target.pid))
        self._add_lane(self._sample_trainer, Allowance(parts.trainer, guess, budget))
        self._add_lane(self._sample_gil, Allowance(parts.gil, _GIL_READ_COST, budget))
        self._add_lane(self._sample_worker, Allowance(parts.worker, first_guess(3), budget))

    @property
    def problem(self) -> str | None:
        return self._lanes[0].problem

    @property
    def refusal(self) -> str | None:
        return self.problem if self._lanes[0].denied else None

    def follow(self, family: Family) -> None:
        self._family = family
        living = {each.pid for each in family.processes}
        for record in (self._visited, self.in_worker_loop):
            for pid in set(record) - living:
                record.pop(pid, None)

    def take(self) -> tuple[tuple[Track, ...], tuple[GilProfile, ...]]:
        return drain(self._tracks), drain(self._gil)

    def interrupt(self) -> None:
        """Ends the current runs, so that their samples can be taken."""
        for spy in self._spies:
            spy.interrupt()
        self._direct.interrupt()

    def join(self, deadline: float) -> None:
        for lane in self._lanes:
            lane.join(deadline)

    @property
    def _parts(self) -> _Parts:
        return _IN_CALM if self._budget.stage is CALM else _IN_A_CLOSER_LOOK

    def _add_lane(self, step: Callable[[PySpy, Allowance], float], allowance: Allowance) -> None:
        self._spies.append(PySpy(self._stop))
        self._lanes.append(
            Repeated("stacks", partial(step, self._spies[-1], allowance), self._stop)
        )

    def _sample_trainer(self, spy: PySpy, allowance: Allowance) -> float:
        parts = self._parts
        allowance.part = parts.trainer
        if not (self._family.candidates or self._workers()):
            allowance.part += parts.worker
        elif self._glimpses_suffice():
            allowance.part += parts.saved_by_glimpses
        self._crowded = self._target.alive() and self._direct.is_needed()
        if self._crowded:
            tracks, rest = self._sample_directly(allowance.part + parts.gil)
        else:
            tracks, rest = self._sample(spy, allowance, self._target)
        if tracks:
            self.python_threads = frozenset(track.thread for track in tracks)
        return rest

    def _sample_directly(self, part: float) -> tuple[list[Track], float]:
        allowance = self._direct_allowance
        allowance.part = part
        tracks, gil, cpu_time, start_cost = self._direct.record(*allowance.plan())
        self._budget.book_sampling(cpu_time)
        for track in tracks:
            self._put_track(track)
        if tracks:
            self._put_gil(gil)
        return tracks, allowance.settle(cpu_time, gil.end - gil.start, gil.reads, start_cost)

    def _sample_gil(self, spy: PySpy, allowance: Allowance) -> float:
        if self._crowded is None:  # The first lane is about to tell.
            return _NOTHING_TO_DO / 10
        if self._crowded or not self._target.alive():
            return _NOTHING_TO_DO * self._budget.stage.chunk_seconds
        allowance.part = self._parts.gil
        run = spy.record(self._target.pid, *allowance.plan(), of_the_gil=True)
        if (profile := gil_of(run, self._torn)) is None:
            return self._without_samples(run, allowance, self._target)
        self._put_gil(profile)
        return allowance.settle(run.cpu_time, run.end - run.start, run.reads, run.start_cost)

    def _sample_worker(self, spy: PySpy, allowance: Allowance) -> float:
        glimpse = self._glimpses_suffice()
        if glimpse and now() < max(self._visited.copy().values(), default=0.0) + _GLIMPSE_EVERY:
            return _NOTHING_TO_DO * self._budget.stage.chunk_seconds
        worker = self._next_worker()
        if worker is None:
            return _NOTHING_TO_DO * self._budget.stage.chunk_seconds
        self._visited[worker.pid] = now()
        allowance.part = self._parts.worker
        tracks, rest = self._sample(spy, allowance, worker, _GLIMPSE if glimpse else None)
        if tracks:
            roots = (stack[0] for track in tracks for stack in track.stacks if stack)
            self.in_worker_loop[worker.pid] = any(root.name == "_worker_loop" for root in roots)
        return rest

    def _glimpses_suffice(self) -> bool:
        # Children that may be workers are still to be told from helpers.
        unseen = any(each.pid not in self._visited for each in self._family.candidates)
        return self._family.never_waits and not unseen

    def _workers(self) -> list[Target]:
        """Those that worked lately, if any: a validation loader's may idle for hours.

        In a hang none works, and the one that matters is not waiting for its next request.
        """
        workers = [Target(p.pid, p.started) for p in self._family.processes if p.role == "worker"]
        living = [each for each in workers if each.alive()]
        active = [each for each in living if each.pid not in self._family.still]
        return active or [each for each in living if not awaits_a_pipe(each.pid)] or living

    def _next_worker(self) -> Target | None:
        choices = self._workers() or [
            each
            for each in self._family.candidates
            if (each.pid not in self._family.still or each.pid not in self._visited)
            and each.alive()
        ]
        for choice in sorted(choices, key=lambda each: self._visited.get(each.pid, 0.0)):
            if self.in_worker_loop.get(choice.pid) or runs_python(choice.pid):
                return choice
            self._visited[choice.pid] = now()
        return None

    def _sample(
        self, spy: PySpy, allowance: Allowance, process: Target, plan: tuple[int, int] | None = None
    ) -> tuple[list[Track], float]:
        if not process.alive():
            return [], _NOTHING_TO_DO
        run = spy.record(process.pid, *(plan or allowance.plan()))
        tracks = tracks_of(run, self._torn, _living_threads(process.pid))
        if tracks is None:
            return [], self._without_samples(run, allowance, process)
        nothing = not any(stack for track in tracks for stack in track.stacks)
        if nothing and run.reads >= _NO_MERE_BAD_LUCK and process.alive() and not run.interrupted:
            raise Unavailable(_ALL_FAILED)
        for track in tracks:
            self._put_track(track)
        if plan:
            return tracks, 0.0
        seconds = run.end - run.start
        return tracks, allowance.settle(run.cpu_time, seconds, run.reads, run.start_cost)

    def _put_track(self, track: Track) -> None:
        """A worker's cells are the trainer's too, and only the trainer is sure to be alive."""
        self._tracks.put(replace(track, stacks=tuple(map(self._notebook.named, track.stacks))))

    def _put_gil(self, profile: GilProfile) -> None:
        named = (replace(each, stack=self._notebook.named(each.stack)) for each in profile.holders)
        self._gil.put(replace(profile, holders=tuple(named)))

    def _without_samples(self, run: Run, allowance: Allowance, process: Target) -> float:
        if process.alive() and not run.interrupted:
            raise failure(process.pid, run.complaint)
        if run.interrupted and self._lanes and self.problem:
            # It had no time to fail again.
            raise (Denied if self.refusal else Unavailable)(self.problem)
        return allowance.settle(run.cpu_time, run.end - run.start)


def _living_threads(pid: int) -> set[int]:
    return set(procfs.numbered(f"/proc/{pid}/task") or ())
