"""Catches what the trainer and its workers are blocked on, and in which folder.

Disk counters cannot do this: NFS and FUSE never show in them. The system call that a thread
sleeps in can, and reading it does not stop the thread.
"""

import os
import platform
import queue
import random
import sys
import threading
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from posixpath import dirname, join, normpath

from trainmon.probes import procfs
from trainmon.probes.guard import Repeated, drain
from trainmon.probes.masking import printable
from trainmon.records.tick import Process, Wait, WaitKind

_Blocked = tuple[WaitKind, str | None]

# Calls by how they name their object: a descriptor, a path, a path relative to a descriptor,
# or a poll list.
_CALLS = {
    "x86_64": {
        "descriptor": (0, 3, 5, 8, 17, 19, 42, 45, 47, 187, 217, 221, 295, 327),
        "path": (2, 4, 6, 21, 89),
        "path_at": (257, 262, 267, 269, 332, 437, 439),
        "poll": (7, 271),
        "sleep": (35, 230),
        "select": (23, 270),
    },
    "aarch64": {
        "descriptor": (57, 61, 62, 63, 65, 67, 69, 80, 203, 207, 212, 213, 223, 286),
        "path_at": (48, 56, 78, 79, 291, 437, 439),
        "poll": (73,),
        "sleep": (101, 115),
        "select": (72,),
    },
}
_CALL_GROUPS = {
    number: group
    for group, numbers in _CALLS.get(platform.machine(), {}).items()
    for number in numbers
}
_AT_FDCWD = 0xFFFFFF9C
_NOT_STORAGE = ("/dev/", "/proc/", "/sys/", "/memfd:")
_OTHER: _Blocked = ("other", None)
_QUICK_LOOKS, _QUICK_REST, _STEADY_REST = 200, 0.03, 0.15


class WaitProbe:
    def __init__(self, stop: threading.Event) -> None:
        self._trainers: Sequence[int] = ()
        self._workers: Sequence[int] = ()
        self._looks = 0
        self._seen: queue.SimpleQueue[tuple[int, _Blocked]] = queue.SimpleQueue()
        self._runner = Repeated("system calls", self._look, stop)

    def follow(self, processes: Sequence[Process]) -> None:
        self._trainers = [each.pid for each in processes if each.role == "trainer"]
        self._workers = [each.pid for each in processes if each.role == "worker"]

    def take(self) -> tuple[Wait, ...]:
        counts = Counter(drain(self._seen))
        return tuple(Wait(pid, *blocked, count) for (pid, blocked), count in counts.items())

    def _look(self) -> float:
        workers = self._workers
        for pid in (*self._trainers, *random.sample(workers, min(2, len(workers)))):
            if blocked := blocked_on(pid):
                self._seen.put((pid, blocked))
        self._looks += 1
        # Uneven rests cannot fall into step with the job.
        mean_rest = _QUICK_REST if self._looks < _QUICK_LOOKS else _STEADY_REST
        return mean_rest * random.uniform(0.5, 1.5)


def blocked_on(pid: int) -> _Blocked | None:
    columns = (procfs.read(f"/proc/{pid}/syscall") or "").split()
    if not columns or not _CALL_GROUPS:
        return _from_state(pid)
    if columns[0] == "running":
        return "running", None
    if columns[0] == "-1":
        return _outside_a_call(pid)
    first, second = int(columns[1], 16), int(columns[2], 16)
    match _CALL_GROUPS.get(int(columns[0])):
        case "descriptor":
            return _descriptor(pid, first)
        case "path":
            return _path(pid, _AT_FDCWD, first)
        case "path_at":
            return _path(pid, first & 0xFFFFFFFF, second)
        case "poll" if second == 1 and (entry := procfs.peek(pid, first, 4)):
            # A Python socket with a timeout waits in poll, not in recv.
            return _descriptor(pid, int.from_bytes(entry, sys.byteorder))
        case "sleep":
            return "sleep", None
        case "select" if first == 0:  # time.sleep before Python 3.11
            return "sleep", None
    return _OTHER


def _from_state(pid: int) -> _Blocked | None:
    stat = procfs.stat(pid)
    if stat is None:
        return None
    return (
        ("running", None) if stat.state == "R" else ("file", None) if stat.state == "D" else _OTHER
    )


def _descriptor(pid: int, descriptor: int) -> _Blocked | None:
    entry = f"/proc/{pid}/fd/{descriptor}"
    target = procfs.link(entry)
    if target is None:
        return None  # Closed since: the wait was short, and of an unknown kind.
    if not target.startswith("socket:"):
        return _file(target)
    try:
        protocol = os.getxattr(entry, "system.sockprotoname")
    except OSError:
        return None
    # Batches travel over Unix sockets; only the network can be storage.
    return ("network", None) if protocol.startswith((b"TCP", b"UDP")) else _OTHER


def _path(pid: int, folder_descriptor: int, address: int) -> _Blocked:
    name = os.fsdecode((procfs.peek(pid, address, 1024) or b"").partition(b"\0")[0])
    if not name and folder_descriptor != _AT_FDCWD:
        return _descriptor(pid, folder_descriptor) or _OTHER
    base = "cwd" if folder_descriptor == _AT_FDCWD else f"fd/{folder_descriptor}"
    # If the call has returned meanwhile, that memory may hold anything.
    if not name or not _still_passing(pid, address):
        return "file", None
    return _file(normpath(join(procfs.link(f"/proc/{pid}/{base}") or "", name)))


def _still_passing(pid: int, address: int) -> bool:
    return hex(address) in (procfs.read(f"/proc/{pid}/syscall") or "").split()[1:3]


def _file(path: str) -> _Blocked:
    if not path.startswith("/") or path.startswith(_NOT_STORAGE):
        return _OTHER
    return "file", printable(dirname(path))


def _outside_a_call(pid: int) -> _Blocked:
    """A page fault, on a mapped data file or on swap; or a stopped process."""
    status = procfs.fields(f"/proc/{pid}/status") or {}
    swapped = int(status.get("VmSwap", "0").split()[0])
    if swapped or status.get("State", "T")[0] in "Tt":
        return _OTHER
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
