"""Samples a trainer that has too many Python threads for py-spy, which reads them all each time.

Only the few that matter are read here, and whichever holds the GIL.
"""

import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from trainmon.origin import origin_of
from trainmon.probes.clock import now
from trainmon.probes.cpython.census import CROWD, Census
from trainmon.probes.cpython.frames import Frames, Scope
from trainmon.probes.cpython.interpreter import Interpreter, find_interpreter
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import Target
from trainmon.probes.stacks.traces import frame, interned, thread_name
from trainmon.schema.samples import TORN, GilHolder, GilProfile, Sample, Stack, Track
from trainmon.torn import TornStacks

_MOST_FOLLOWED = 8
_WORKS = 0.02
"""The share of reads in which a thread must be the last to have taken the GIL."""
_LOOK_AGAIN = 10.0


class Chunk(NamedTuple):
    tracks: list[Track]
    gil: GilProfile
    cpu_time: float
    start_cost: float


class _Identity(NamedTuple):
    id: int
    name: str


class DirectSampler:
    def __init__(self, target: Target, torn: TornStacks, stop: threading.Event) -> None:
        self._target, self._torn, self._stop = target, torn, stop
        self._interrupted = threading.Event()
        self._reader: _Reader | None = None
        self._followed: dict[int, _Identity] = {}
        self._next_look = self._start_cost = 0.0

    def is_needed(self) -> bool:
        """Asked before each run. False also for a job that only py-spy can read."""
        self._interrupted.clear()
        cpu_before, reader = time.thread_time(), self._crowded()
        self._followed = reader.choose() if reader else {}
        self._start_cost = time.thread_time() - cpu_before
        return bool(self._followed)

    def record(self, rate: int, seconds: float) -> Chunk:
        assert self._reader
        reader, followed = self._reader, self._followed
        cpu_before, end = time.thread_time(), now() + seconds
        times: list[float] = []
        stacks: dict[int, list[Stack]] = {thread: [] for thread in followed}
        held: list[tuple[_Identity | None, Stack]] = []
        while not times or not (self._stop.is_set() or now() >= end):
            times.append(now())
            if holder := reader.gil_holder():
                held.append(holder)
            for thread, identity in followed.items():
                stacks[thread].append(reader.stack(thread, identity))
            # Uneven rests cannot fall into step with the job.
            if self._interrupted.wait(min(random.uniform(0.5, 1.5) / rate, end - now())):
                break
        # If we were suspended meanwhile, the last stack did not last until now.
        times.append(min(now(), times[-1] + 1.5 / rate))
        tracks = (self._track(followed[each], times, stacks[each]) for each in followed)
        whole = [each for each in tracks if any(each.stacks)]
        gil = GilProfile(times[0], times[-1], len(times) - 1, self._holders(held, rate))
        cpu_time = self._start_cost + time.thread_time() - cpu_before
        return Chunk(whole, gil, cpu_time, self._start_cost)

    def interrupt(self) -> None:
        self._interrupted.set()

    def _crowded(self) -> "_Reader | None":
        if procfs.thread_count(self._target.pid) <= CROWD:
            return None
        if self._reader is None and now() >= self._next_look:
            self._next_look = now() + _LOOK_AGAIN
            interpreter = find_interpreter(self._target.pid)
            # Checked after opening: by now the PID may belong to a stranger.
            if interpreter and self._target.alive():
                self._reader = _Reader(interpreter)
        return self._reader

    def _track(self, thread: _Identity, times: list[float], stacks: list[Stack]) -> Track:
        samples = list(map(Sample, times, times[1:], stacks))
        squares = sum((end - start) ** 2 for start, end in pairwise(times))
        worth = (times[-1] - times[0]) ** 2 / squares if squares else 1.0
        return self._torn.track(self._target.pid, *thread, samples, len(samples), worth)

    def _holders(
        self, held: list[tuple[_Identity | None, Stack]], rate: int
    ) -> tuple[GilHolder, ...]:
        reads: dict[_Identity, Counter[Stack]] = defaultdict(Counter)
        for holder, stack in held:
            if holder:
                reads[holder][stack] += 1
        failed = sum(holder is None for holder, _ in held)
        holders = [GilHolder(None, "", TORN, failed)] if failed else []
        for thread, counts in reads.items():
            seconds = {stack: count / rate for stack, count in counts.items()}
            whole = self._torn.whole(self._target.pid, thread.id, seconds)
            holders += (GilHolder(*thread, whole[stack], count) for stack, count in counts.items())
        return tuple(holders)


class _Reader:
    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        self._frames = Frames(interpreter.objects)
        self._census = Census(self._frames)
        self._threads: list[int] = []
        self._took_the_gil: Counter[int] = Counter()
        self._in_torch: set[int] = set()
        self._names: dict[int, str] = {}

    def choose(self) -> dict[int, _Identity]:
        """The threads to follow, by their addresses. None of them, unless there is a crowd."""
        took, self._took_the_gil, self._names = self._took_the_gil, Counter(), {}
        self._frames.check_codes_again()
        with suppress(Unreadable):  # One may end under our eyes.
            self._threads = self._interpreter.threads()
        if len(threads := self._threads) <= CROWD:
            return {}
        living = set(threads)
        working = [t for t, count in took.most_common() if count >= _WORKS * took.total()]
        known: dict[int, _Identity] = {}
        for thread in (*working, *self._in_torch, *self._census.notable(threads)):
            if thread in living and thread not in known:
                with suppress(Unreadable):
                    known[thread] = self._identity(thread)
                    self.stack(thread, known[thread])
        self._in_torch &= living
        order = sorted(known, key=lambda t: (t != threads[0], t not in self._in_torch))
        return {thread: known[thread] for thread in order[:_MOST_FOLLOWED]}

    def stack(self, thread: int, identity: _Identity) -> Stack:
        try:
            lines = self._frames.lines_of_thread(thread)
            if self._interpreter.thread_id(thread) != identity.id:
                return TORN
        except Unreadable:
            return TORN
        if thread not in self._in_torch and any(origin_of(c.file) == "torch" for c, _ in lines):
            self._in_torch.add(thread)
        return interned(tuple(frame(code.file, line, code.qualified_name) for code, line in lines))

    def gil_holder(self) -> tuple[_Identity | None, Stack] | None:
        """None if nobody holds it."""
        try:
            thread, holds = self._interpreter.gil()
            self._took_the_gil[thread] += 1
            if not holds:
                return None
            identity = self._identity(thread)
        except Unreadable:
            return None, TORN
        return identity, self.stack(thread, identity)

    def _identity(self, thread: int) -> _Identity:
        number = self._interpreter.thread_id(thread)
        if number not in self._names:
            is_main = thread == self._threads[0]
            self._names[number] = "MainThread" if is_main else self._name(thread)
        return _Identity(number, self._names[number])

    def _name(self, thread: int) -> str:
        """`threading` starts each thread in a method of its Thread."""
        objects = self._interpreter.objects
        for _ in range(3):
            with suppress(Unreadable, IndexError):
                address, code = self._frames.of_thread(thread)[0]
                if code.name == "_bootstrap":
                    name = Scope(objects, address, code).variable("self._name")
                    return thread_name(objects.text(name))
        return ""
