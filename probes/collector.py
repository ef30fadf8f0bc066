"""Asks every probe and joins their answers into a Tick."""

import os
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from trainmon.probes.clock import now
from trainmon.probes.ending import EndingProbe
from trainmon.probes.gpu.probe import GpuProbe, Gpus
from trainmon.probes.guard import Guarded, Unavailable
from trainmon.probes.host import read_host
from trainmon.probes.limits import LimitsProbe
from trainmon.probes.mounts import mounts_holding
from trainmon.probes.native import NativeProbe
from trainmon.probes.neighbours import NeighbourProbe
from trainmon.probes.processes import Family, ProcessProbe
from trainmon.probes.progress import ProgressProbe
from trainmon.probes.runtime import RuntimeProbe
from trainmon.probes.source import SourceReader
from trainmon.probes.stacks import StackProbe
from trainmon.probes.target import Target
from trainmon.probes.waits import WaitProbe
from trainmon.records.tick import Missing, Source, Tick

T = TypeVar("T")
D = TypeVar("D")

_DEADLINE = 0.7
_IO_UNREADABLE = "The job's I/O counters cannot be read: that takes the job's own user, or root."


class Collector:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._job = target.describe()
        self._stop = threading.Event()
        self._guards: dict[str, Guarded[Any]] = {}
        self._missing: list[Missing] = []
        self._source = SourceReader(target)
        self._progress = ProgressProbe(target, self._source, self._stop)
        self._processes = ProcessProbe(target)
        self._neighbours = NeighbourProbe()
        self._limits = LimitsProbe(target.pid)
        self._runtime = RuntimeProbe(target.pid)
        self._gpus = GpuProbe(self._stop)
        self._waits = WaitProbe(self._stop)
        self._stacks = StackProbe(target, self._stop)
        self._ending = EndingProbe(target)
        self.native = NativeProbe(target)

    def tick(self, last: bool = False, native: bool = False) -> Tick:
        """The last tick, and the one that finds the job gone, include the unfinished chunks.

        A `native` dump is taken after the readings, so that its pause distorts none of them.
        """
        moment, wall_time = now(), round(time.time(), 3)
        own_cpu_time = round(sum(os.times()[:4]), 2)
        self._missing = []
        readings = self._read_resources()
        # Checked after reading: by now the PID may belong to a stranger.
        ended = not self._target.alive()
        if self._stacks.problem:
            self._missing.append(Missing("stacks", self._stacks.problem))
        exit = None
        if ended:
            readings, self._missing, exit = {}, [], self._ending.exit()
        if last or ended:
            self._stop_sampling()
        if native:
            self.native.request()
            self.native.finish()
        chunks, progress = self._stacks.take(), self._progress.take()
        stacks = [stack for chunk in chunks for thread in chunk.threads for stack in thread.stacks]
        if dump := self.native.take():
            stacks += [each.stack for each in dump.stacks]
        lines = self._ask("source files", "stacks", lambda: self._source.describe(stacks), ())()
        return Tick(
            time=moment,
            wall_time=wall_time,
            job=self._job,
            ended=ended,
            own_cpu_time=own_cpu_time,
            chunks=chunks,
            lines=lines,
            edited_files=self._source.edited,
            progress=progress,
            native=dump,
            exit=exit,
            missing=tuple(self._missing),
            **readings,
        )

    def close(self) -> None:
        self._stop_sampling()
        self._gpus.close()
        for guard in self._guards.values():
            guard.close()

    def _stop_sampling(self) -> None:
        if not self._stop.is_set():
            self._stop.set()
            self._stacks.finish()

    def _read_resources(self) -> dict[str, Any]:
        """Fields of the tick, by name."""
        ask = self._ask
        host = ask("the host's counters", "io", read_host, None)
        processes = self._read_family().processes
        pids = {each.pid for each in processes}
        waits = self._waits.take()
        folders = [wait.folder for wait in waits if wait.folder]
        self._ending.watch()
        asked: dict[str, Callable[[], Any]] = {
            "host": host,
            "gpus": ask("the GPUs", "gpu", lambda: self._gpus.read(pids), Gpus()),
            "limits": ask("cgroups", "limits", self._limits.read, None),
            "runtime": ask("the job's libraries", "limits", self._runtime.read, None),
            "mounts": ask("mounts", "io", lambda: mounts_holding(self._target.pid, folders), ()),
            "neighbours": ask("neighbours", "limits", lambda: self._neighbours.read(processes), ()),
        }
        answers = {name: answer() for name, answer in asked.items()}
        answers["gpus"], answers["gpu_links"], problems = answers["gpus"]
        self._missing += [Missing("gpu", problem) for problem in problems]
        return {"processes": processes, "waits": waits, **answers}

    def _read_family(self) -> Family:
        def read() -> Family:
            return self._processes.read(self._stacks.python_threads, self._stacks.in_worker_loop)

        family = self._ask("the job's processes", "io", read, Family())()
        self._stacks.follow(family)
        self._waits.follow(family)
        if any(each.role == "trainer" and each.io is None for each in family.processes):
            self._missing.append(Missing("io", _IO_UNREADABLE))
        return family

    def _ask(
        self, what: str, source: Source, read: Callable[[], T], default: D
    ) -> Callable[[], T | D]:
        """Starts a probe. The returned function waits for its answer, until the deadline."""
        if what not in self._guards:
            self._guards[what] = Guarded(what)
        guard: Guarded[T] = self._guards[what]
        guard.ask(read)
        deadline = now() + _DEADLINE

        def answer() -> T | D:
            try:
                return guard.answer(deadline)
            except Unavailable as problem:
                self._missing.append(Missing(source, str(problem)))
                return default

        return answer
