"""Catches what the trainer and its workers are blocked on, and in which folder.

Disk counters cannot do this: NFS and FUSE never show in them. The system call that a thread
sleeps in can, and reading it does not stop the thread.
"""

import os
import queue
import random
import re
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from posixpath import dirname

from msgspec.structs import replace

from trainmon.probes.budget import CALM, Budget
from trainmon.probes.guard import Repeated, drain
from trainmon.probes.linux import procfs
from trainmon.probes.linux.processes import Family
from trainmon.probes.masking.patterns import printable
from trainmon.probes.waits.obstacles import obstacle_of
from trainmon.probes.waits.syscalls import SystemCall, current_call
from trainmon.schema.tick import Wait, WaitKind

_Blocked = tuple[WaitKind, str | None]

_NOT_STORAGE = ("/dev/", "/proc/", "/sys/", "/memfd:")
_TERMINALS = ("/dev/pts/", "/dev/tty", "/dev/console")
_PLAIN_KINDS: dict[str, WaitKind] = {
    "run": "running",
    "sleep": "sleep",
    "lock": "lock",
    "file_lock": "file_lock",
    "wait": "child",
    "other": "other",
}
_OTHER: _Blocked = ("other", None)
_QUICK_LOOKS, _QUICK_REST, _STEADY_REST, _CALM_REST = 200, 0.03, 0.15, 0.35
_REST_WITHOUT_WAITS = 1.5
# Where the system call may not be read, the kernel function that a thread sleeps in may.
_CHANNELS: tuple[tuple[re.Pattern[str], WaitKind], ...] = (
    (re.compile("futex"), "lock"),
    (re.compile("locks?_.*wait|setlk|sys_flock"), "file_lock"),
    (re.compile("pipe_"), "pipe"),
    (re.compile("nanosleep"), "sleep"),
    (re.compile("^(do_wait|kernel_wait)"), "child"),
    (re.compile("^(request_wait_answer|rpc_wait|ptlrpc_)"), "file"),
)


class WaitProbe:
    def __init__(self, stop: threading.Event, budget: Budget) -> None:
        self._budget = budget
        self._workers: Mapping[int, Sequence[int]] = {}
        """By trainer."""
        self._threads: Mapping[int, int] = {}
        """For each process, the thread to look at."""
        self._to_explain: set[int] = set()
        self._looks, self._nobody_waits = 0, False
        self._seen: queue.SimpleQueue[Wait] = queue.SimpleQueue()
        self._runner = Repeated("system calls", self._look, stop)

    def follow(self, families: Sequence[Family]) -> None:
        self._workers = {
            trainer.pid: [each.pid for each in family.processes if each.role == "worker"]
            for family in families
            for trainer in family.processes
            if trainer.role == "trainer"
        }
        processes = (each for family in families for each in family.processes)
        self._threads = {each.pid: each.threads[0].id for each in processes if each.threads}
        self._nobody_waits = all(family.never_waits for family in families)
        # Naming an obstacle is dearer, so it is done once a tick, for a thread that stands still.
        self._to_explain = {pid for family in families for pid in family.still}

    def take(self) -> tuple[Wait, ...]:
        counts = Counter(drain(self._seen))
        return tuple(replace(wait, count=count) for wait, count in counts.items())

    def _look(self) -> float:
        workers = self._workers
        # All ranks in one look, which tells whether they wait at once or for each other.
        trainers = [wait for pid in workers if (wait := self._look_at(pid))]
        busy = sum(wait.kind != "lock" for wait in trainers)
        for wait in trainers:
            self._seen.put(replace(wait, peer_busy=busy > (wait.kind != "lock")))
        asleep = {wait.pid for wait in trainers if wait.kind != "running"}
        everyone = [(pid, trainer) for trainer, own in workers.items() for pid in own]
        for pid, trainer in random.sample(everyone, min(1 + len(workers), len(everyone))):
            if seen := self._look_at(pid):
                self._seen.put(replace(seen, trainer_asleep=trainer in asleep))
        self._looks += 1
        # Uneven rests cannot fall into step with the job.
        hurries = self._looks < _QUICK_LOOKS and not self._nobody_waits
        mean_rest = _QUICK_REST if hurries else _STEADY_REST
        if self._budget.stage is CALM:
            mean_rest = _REST_WITHOUT_WAITS if self._nobody_waits else _CALM_REST
        return mean_rest * random.uniform(0.5, 1.5)

    def _look_at(self, pid: int) -> Wait | None:
        # /proc answers to a thread's id as it does to a process's.
        thread = self._threads.get(pid, pid)
        call = current_call(thread)
        blocked = blocked_on(thread, call)
        if blocked is None:
            return None
        obstacle = None
        if call and pid in self._to_explain:
            self._to_explain.discard(pid)
            obstacle = obstacle_of(pid, call)
        return Wait(pid, *blocked, 1, obstacle=obstacle)


def blocked_on(pid: int, call: SystemCall | None) -> _Blocked | None:
    if call is None:
        return _from_state(pid)
    if call.action == "fault":
        return _in_a_fault(pid)
    if kind := _PLAIN_KINDS.get(call.action):
        return kind, None
    if call.path is None:
        # A descriptor that was closed since made a short wait, of an unknown kind.
        return ("file", None) if call.descriptor is None else None
    if call.path.startswith("socket:"):
        return _socket(pid, call)
    if call.path.startswith("pipe:"):
        return "pipe", None
    if call.path.startswith(_TERMINALS):
        return "terminal", None
    return ("write", None) if call.action == "write" else _file(call.path)


def awaits_a_pipe(pid: int) -> bool:
    return blocked_on(pid, current_call(pid)) == ("pipe", None)


def _from_state(pid: int) -> _Blocked | None:
    stat = procfs.stat(pid)
    if stat is None:
        return None
    if stat.state in "RD":
        return "running" if stat.state == "R" else "file", None
    channel = procfs.read(f"/proc/{pid}/wchan") or ""
    return next(((kind, None) for pattern, kind in _CHANNELS if pattern.search(channel)), _OTHER)


def _socket(pid: int, call: SystemCall) -> _Blocked | None:
    try:
        protocol = os.getxattr(f"/proc/{pid}/fd/{call.descriptor}", "system.sockprotoname")
    except OSError:
        return None
    # Batches travel over Unix sockets; only what comes in from the network can be storage.
    incoming = call.action == "read" and protocol.startswith((b"TCP", b"UDP"))
    return ("network" if incoming else "socket"), None


def _file(path: str) -> _Blocked:
    if not path.startswith("/") or path.startswith(_NOT_STORAGE):
        return _OTHER
    return "file", printable(dirname(path))


def _in_a_fault(pid: int) -> _Blocked:
    """A page fault, on a mapped data file or on swap; or a stopped process."""
    status = procfs.fields(f"/proc/{pid}/status") or {}
    if status.get("State", "T")[0] in "Tt":
        return _OTHER
    if int(status.get("VmSwap", "0").split()[0]):
        return "swap", None
    largest = _largest_mapped_data(pid)
    return _file(largest) if largest else _OTHER


@lru_cache(maxsize=256)
def _largest_mapped_data(pid: int) -> str | None:
    data = (
        (length, path)
        for path, length in procfs.mapped_files(pid) or ()
        if ".so" not in path and not path.startswith((*_NOT_STORAGE, "/usr/"))
    )
    return max(data, default=(0, None))[1]
