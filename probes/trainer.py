"""The probes of one trainer and its workers."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from trainmon.probes.budget import Budget
from trainmon.probes.clock import now
from trainmon.probes.guard import Guards
from trainmon.probes.linux import procfs
from trainmon.probes.linux.allowance import AllowanceProbe
from trainmon.probes.linux.ending import EndingProbe
from trainmon.probes.linux.limits import LimitsProbe
from trainmon.probes.linux.mounts import mounts_holding
from trainmon.probes.linux.processes import Family, ProcessProbe
from trainmon.probes.linux.runtime import RuntimeProbe
from trainmon.probes.linux.target import Target
from trainmon.probes.ranks.fabric import FabricProbe
from trainmon.probes.records.probe import RecordsProbe
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.stacks.probe import StackProbe
from trainmon.probes.training.model import ModelProbe
from trainmon.probes.training.pipeline import PipelineProbe
from trainmon.probes.training.probe import ProgressProbe
from trainmon.schema.allowance import Allowance
from trainmon.schema.gpu import Gpu
from trainmon.schema.samples import Stack
from trainmon.schema.tick import Missing, Rank, Wait

_IO_UNREADABLE = "The job's I/O counters cannot be read: that takes the job's own user, or root."
NO_SCHEDSTAT = "This kernel keeps no scheduler statistics, so waits for a core are unknown."


class TrainerProbes:
    def __init__(self, target: Target, rank: Rank | None, source: SourceReader, budget: Budget):
        self.target, self.rank, self._budget = target, rank, budget
        self.guards = Guards()
        self.ending = EndingProbe(target)
        self._limits = LimitsProbe(target.pid)
        self._allowance, self._workers = AllowanceProbe(target), list[int]()
        self._fabric = FabricProbe(target.pid)
        self._exec_time: float | None = None
        self._open_program(source)

    def _open_program(self, source: SourceReader) -> None:
        """All that an exec makes stale."""
        target, self._image = self.target, self._current_image()
        self.job, self.source, self._stop = target.describe(), source, threading.Event()
        self.progress = ProgressProbe(target, source, self._stop, self._budget)
        self._processes = ProcessProbe(target, self.rank is not None)
        self._runtime = RuntimeProbe(target.pid)
        self.latest_stacks: list[Stack] = []

    def _current_image(self) -> tuple[int, ...] | None:
        stat = procfs.stat(self.target.pid)
        return stat.image if stat and stat.started == self.target.started else None

    def _follow_an_exec(self) -> None:
        if self._image and self._current_image() not in (None, self._image):
            self.stop_sampling()
            self._exec_time = now()
            self._open_program(SourceReader(Target(self.target.pid, self._exec_time)))
            self._budget.begin_anew(is_the_first=False)
            self._budget.alert()
            self.start_sampling()

    def start_sampling(self) -> None:
        self.stacks = StackProbe(self.target, self._stop, self._budget)
        self._model = ModelProbe(self.target, self._stop, self._budget)
        self._records = RecordsProbe(self.target, self._stop, self._budget)
        self.pipeline = PipelineProbe(self.target, self.source, self._stop, self._budget)

    def stop_sampling(self) -> None:
        if not self._stop.is_set():
            self._stop.set()
            self.stacks.interrupt()

    def ask_for_family(self, descendants: Sequence[int]) -> Callable[[], Family]:
        self._follow_an_exec()
        stacks, self.guards.missing = self.stacks, []

        def read() -> Family:
            seen = stacks.python_threads, stacks.in_worker_loop, self.progress.training_thread
            return self._processes.read(descendants, *seen)

        asked = self.guards.ask("the job's processes", "io", read, Family())

        def answer() -> Family:
            stacks.follow(family := asked())
            self.pipeline.follow(family)
            self._workers = [each.pid for each in family.processes if each.role == "worker"]
            if any(each.role == "trainer" and each.io is None for each in family.processes):
                self.guards.missing.append(Missing("io", _IO_UNREADABLE))
            if family.processes and family.processes[0].queued is None:
                self.guards.missing.append(Missing("limits", NO_SCHEDSTAT))
            return family

        return answer

    def _ask_for_allowance(self) -> Callable[[], Allowance | None]:
        probe = self._allowance
        if not probe.is_due:
            return lambda: probe.latest
        return self.guards.ask("limits", "limits", lambda: probe.read(self._workers), None)

    def view_of(self, gpus: tuple[Gpu, ...]) -> tuple[Gpu, ...]:
        """The host's cards, with which of them this trainer may use and has opened."""
        return self._runtime.selection.marked(gpus)

    def ask_for_the_rest(self, waits: Sequence[Wait]) -> dict[str, Callable[[], Any]]:
        """Fields of the tick, by name."""
        ask, folders = self.guards.ask, [wait.folder for wait in waits if wait.folder]
        self.ending.watch()
        ranked = {"fabric": ask("RDMA ports", "io", self._fabric.read, None)} if self.rank else {}
        return ranked | {
            "exec_time": lambda: self._exec_time,
            "model": lambda: self._model.latest,
            "learning": lambda: self.progress.learning,
            "records": lambda: self._records.latest,
            "allowance": self._ask_for_allowance(),
            "limits": ask("cgroups", "limits", self._limits.read, None),
            "runtime": ask("the job's libraries", "limits", self._runtime.read, None),
            "mounts": ask("mounts", "io", lambda: mounts_holding(self.target.pid, folders), ()),
        }
