"""CPU, run-queue wait, memory and I/O of the trainer and its descendants."""

import os
import time
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trainmon.probes.clock import cpu_time_of, now
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import WORKER_NAME, Target, is_fork_server
from trainmon.probes.ranks.candidate import communicates, rank_variable
from trainmon.schema.tick import Io, Process, Role, Thread

_IO_FIELDS = ("syscr", "rchar", "read_bytes", "wchar")
_HELPERS = ("resource_tracker", "compile_worker")
_ACTIVE = 0.05
_HARDLY_RAN = 0.001
"""CPU seconds a tick. An idle worker's look at its queue takes less."""
_HARDLY_ASLEEP, _SLEEP_REMEMBERED = 0.04, 30.0
_DORMANT_READ, _UNEXPLAINED, _FULL_READING_PART = 64, 0.02, 0.005


class Family(NamedTuple):
    processes: tuple[Process, ...] = ()
    candidates: tuple[Target, ...] = ()
    """Children that could be workers of a torch too old to name them. Their stacks will tell."""
    still: frozenset[int] = frozenset()
    """The PIDs whose main thread has hardly run since the last reading."""
    never_waits: bool = False
    """The trainer's main thread has hardly slept of late, so nothing else holds it up."""


class _ThreadReading(NamedTuple):
    thread: Thread
    io: tuple[int | None, ...] | None


class _Member:
    """One process. Its totals are summed from threads, ended ones included.

    The kernel's per-process `io` would also add the totals of each reaped worker, as a burst.
    """

    def __init__(self, pid: int, is_a_rank: bool) -> None:
        self.pid = pid
        self._is_a_rank = is_a_rank
        self.communication_time: float | None = None
        self.arguments = tuple(procfs.arguments(pid))
        self.fork_server = is_fork_server(pid)
        self.rank = rank_variable(pid)
        self.queued: float | None = None
        self.io: tuple[int | None, ...] | None = None
        self.wakes: int | None = None
        self.active_threads: int | None = None
        self.threads: dict[int, _ThreadReading] = {}
        self._refreshed = now()
        self._ran: set[int] = set()
        self._cpu_time = self._next_full_reading = 0.0
        self._turn = 0
        self._known_as: dict[int, int] = {}

    def thread_known_as(self, own_id: int | None) -> int:
        """Our id for a thread, or else the main one's. In a container the job has other ids."""
        if own_id is None:
            return self.pid
        if own_id not in self._known_as:
            self._known_as = {own_id: self.pid}
            for tid in sorted(self.threads, key=lambda each: each != own_id):
                status = procfs.fields(f"/proc/{self.pid}/task/{tid}/status") or {}
                if int(status.get("NSpid", str(tid)).split()[-1]) == own_id:
                    self._known_as[own_id] = tid
                    break
        return tid if (tid := self._known_as[own_id]) in self.threads else self.pid

    def refresh(self) -> None:
        then, self._refreshed = self._refreshed, now()
        before, self.threads = self.threads, self._read_threads(self._refreshed - then)
        self._ran = {tid for tid, new in self.threads.items() if new is not before.get(tid)}
        demands = []
        for tid in self._ran | (self.threads.keys() & {self.pid}):
            old, new = before.get(tid), self.threads[tid]
            if new.thread.queued is not None:
                running, queued, wakes = _gains(old and old.thread, new.thread)
                self.queued = (self.queued or 0.0) + queued
                self.wakes = (self.wakes or 0) + int(wakes)
                if running and self._is_a_rank and communicates(self.pid, tid):
                    self.communication_time = (self.communication_time or 0.0) + running
                else:
                    demands.append(running + queued)
            if new.io is not None and new is not old:
                zeros = (0,) * len(_IO_FIELDS)
                columns = zip(self.io or zeros, new.io, (old and old.io) or zeros, strict=True)
                self.io = tuple(
                    None if later is None else (total or 0) + max(0, later - (earlier or 0))
                    for total, later, earlier in columns
                )
        if before and demands:
            self.active_threads = sum(d >= _ACTIVE * (self._refreshed - then) for d in demands)

    def _read_threads(self, seconds: float) -> dict[int, _ThreadReading]:
        """Hundreds of dormant threads take turns, unless the process's CPU time says one woke."""
        before, cpu_before = self.threads, self._cpu_time
        tids = procfs.numbered(f"/proc/{self.pid}/task") or []
        dormant = [t for t in tids if t in before and t not in self._ran and t != self.pid]
        self._cpu_time = cpu_time_of(self.pid) or 0.0
        if len(dormant) <= _DORMANT_READ:
            return {tid: self._read_thread(tid, before.get(tid)) for tid in tids}
        self._turn = (self._turn + _DORMANT_READ) % len(dormant)
        skipped = set((dormant[self._turn :] + dormant[: self._turn])[_DORMANT_READ:])
        read = {tid: self._read_thread(tid, before.get(tid)) for tid in tids if tid not in skipped}
        ran = sum(_gains(before[t].thread, read[t].thread)[0] for t in read if t in before)
        unexplained = self._cpu_time - cpu_before - ran
        if unexplained > _UNEXPLAINED * seconds and now() >= self._next_full_reading:
            began = time.thread_time()
            read |= {tid: self._read_thread(tid, before[tid]) for tid in skipped}
            self._next_full_reading = now() + (time.thread_time() - began) / _FULL_READING_PART
        return {tid: read.get(tid) or before[tid] for tid in tids}

    def _read_thread(self, tid: int, old: _ThreadReading | None) -> _ThreadReading:
        folder = f"/proc/{self.pid}/task/{tid}"
        running, queued, wakes = _scheduler_times(folder)
        if old and running is not None and running == old.thread.running:
            return old  # Most threads of a real job sleep; they have done no I/O either.
        io = procfs.counters(f"{folder}/io")
        if not io:
            return _ThreadReading(Thread(tid, running, queued, None, wakes), None)
        if "char" in io:  # Older gVisor kernels misspell it.
            io["rchar"] = io["char"]
        counts = tuple(map(io.get, _IO_FIELDS))
        return _ThreadReading(Thread(tid, running, queued, io.get("syscw"), wakes), counts)


class ProcessProbe:
    def __init__(self, target: Target, is_a_rank: bool = False) -> None:
        self._target, self._is_a_rank = target, is_a_rank
        self._members: dict[Target, _Member] = {}
        self._ran: dict[int, float] = {}
        self._awake: deque[tuple[float, float]] = deque()
        self._worker_commands: set[tuple[str, ...]] = set()

    def read(
        self,
        descendants: Sequence[int],
        python_threads: Collection[int],
        in_worker_loop: Mapping[int, bool],
        training_thread: int | None = None,
    ) -> Family:
        """The last three are what the stacks have shown so far."""
        before, self._members = self._members, {}
        processes, candidates = [], []
        loader_parents = {self._target.pid}
        for pid in (self._target.pid, *descendants):
            stat = procfs.stat(pid)
            if stat is None or stat.dead:
                continue
            identity = Target(pid, stat.started)
            is_a_rank = self._is_a_rank and identity == self._target
            member = self._members[identity] = before.get(identity) or _Member(pid, is_a_rank)
            member.refresh()
            role: Role = "trainer" if identity == self._target else "other"
            if stat.parent == self._target.pid and member.fork_server:
                loader_parents.add(pid)
            elif stat.parent in loader_parents:
                if self._is_worker(member, stat.name, in_worker_loop.get(pid)):
                    role = "worker"
                elif not any(helper in " ".join(member.arguments) for helper in _HELPERS):
                    candidates.append(identity)
            leading = member.thread_known_as(training_thread) if role == "trainer" else pid
            processes.append(_process(member, stat, role, python_threads, leading))
        still, never_waits = self._still(processes), self._never_waits(processes)
        return Family(tuple(processes), tuple(candidates), still, never_waits)

    def _never_waits(self, processes: list[Process]) -> bool:
        main = (each.threads[0] for each in processes if each.role == "trainer" and each.threads)
        if (thread := next(main, None)) is None or thread.running is None:
            return False
        self._awake.append((now(), thread.running + (thread.queued or 0.0)))
        while self._awake[0][0] < now() - _SLEEP_REMEMBERED and len(self._awake) > 2:
            self._awake.popleft()
        (began, earlier), (ended, later) = self._awake[0], self._awake[-1]
        return later - earlier > (1 - _HARDLY_ASLEEP) * (ended - began)

    def _still(self, processes: list[Process]) -> frozenset[int]:
        before, self._ran = self._ran, {each.pid: each.main_thread_time for each in processes}
        gains = ((pid, ran - before.get(pid, -1.0)) for pid, ran in self._ran.items())
        return frozenset(pid for pid, gain in gains if gain < _HARDLY_RAN)

    def _is_worker(self, member: _Member, name: str, in_worker_loop: bool | None) -> bool:
        if name == WORKER_NAME:
            return True
        # Workers start alike, so one that is confirmed vouches for its unexamined siblings.
        command = tuple(each.partition("(")[0] for each in member.arguments)
        if in_worker_loop:
            self._worker_commands.add(command)
        return command in self._worker_commands if in_worker_loop is None else in_worker_loop


def _process(
    member: _Member, stat: procfs.Stat, role: Role, python_threads: Collection[int], leading: int
) -> Process:
    threads = [
        _coarse(thread)
        for thread, _ in member.threads.values()
        if thread.id in (member.pid, leading)
        or (role == "trainer" and (thread.write_calls or thread.id in python_threads))
    ]
    return Process(
        pid=member.pid,
        started=stat.started,
        role=role,
        rank=member.rank,
        state=stat.state,
        user_time=stat.user_time,
        system_time=stat.system_time,
        queued=None if member.queued is None else round(member.queued, 4),
        memory=stat.memory,
        io=Io(*member.io) if member.io else None,
        cores=_affinity(member.pid),
        threads=tuple(sorted(threads, key=lambda thread: thread.id != leading)),
        private_memory=procfs.private_memory(member.pid),
        wakes=member.wakes,
        active_threads=member.active_threads,
        communication_time=member.communication_time and round(member.communication_time, 4),
    )


def _coarse(thread: Thread) -> Thread:
    if thread.running is None or thread.queued is None:
        return thread
    return replace(thread, running=round(thread.running, 4), queued=round(thread.queued, 4))


def _gains(old: Thread | None, new: Thread) -> list[float]:
    then = (old.running, old.queued, old.wakes) if old else (0, 0, 0)
    pairs = zip(then, (new.running, new.queued, new.wakes), strict=True)
    return [max(0, (later or 0) - (earlier or 0)) for earlier, later in pairs]


def _scheduler_times(folder: str) -> tuple[float, float, int] | tuple[None, None, None]:
    columns = (procfs.read(f"{folder}/schedstat") or "").split()
    # A kernel that keeps no scheduler statistics prints zeros.
    if len(columns) < 3 or columns[2] == "0":
        return None, None, None
    return int(columns[0]) / 1e9, int(columns[1]) / 1e9, int(columns[2])


def _affinity(pid: int) -> tuple[int, ...]:
    try:
        return tuple(sorted(os.sched_getaffinity(pid)))
    except OSError:
        return ()
