"""Signs, from outside, of whether a process trains or only waits for another."""

import threading
import time
from collections.abc import Iterable

from trainmon.probes.clock import now
from trainmon.probes.guard import Unavailable
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import WORKER_NAME
from trainmon.probes.linux.tree import Lineage
from trainmon.probes.stacks.pyspy import PySpy
from trainmon.probes.stacks.traces import tracks_of
from trainmon.torn import TornStacks

_GLANCE = 0.3
_RATE = 50
_LEARNING = ("backward", "_engine_run_backward", "step")


def has_workers(pid: int, lineage: Lineage) -> bool:
    return any(name.startswith(WORKER_NAME) for name in _names(lineage.children(pid)))


def has_run_backward(pid: int) -> bool:
    """On a GPU, where the first backward pass starts threads that stay."""
    threads = procfs.numbered(f"/proc/{pid}/task") or ()
    return any(name.startswith("pt_autograd") for name in _names(threads))


def trains(pid: int, lineage: Lineage) -> bool:
    return has_workers(pid, lineage) or has_run_backward(pid)


def is_seen_learning(pid: int) -> bool | None:
    """Whether a second of its stacks has a backward pass or an optimizer. None without stacks."""
    try:
        run = PySpy(threading.Event()).record(pid, rate=_RATE, seconds=1)
    except (Unavailable, OSError):
        return None
    if not (tracks := tracks_of(run, TornStacks(pid), set())):
        return None
    frames = {frame for track in tracks for stack in track.stacks for frame in stack}
    return any(f.name in _LEARNING and _is_learning_code(f.file) for f in frames)


def _is_learning_code(file: str) -> bool:
    return "/torch/autograd/" in file or "/torch/optim/" in file


def awaits_an_exit(pid: int) -> bool:
    return procfs.read(f"/proc/{pid}/wchan") in ("do_wait", "kernel_wait4")


def cpu_time(pid: int) -> float:
    stat = procfs.stat(pid)
    return stat.user_time + stat.system_time if stat else 0.0


def cpu_shares(pids: Iterable[int]) -> dict[int, float]:
    """Of one core, over a moment for which this blocks."""
    began, before = now(), {pid: cpu_time(pid) for pid in pids}
    time.sleep(_GLANCE)
    return {pid: max(0.0, cpu_time(pid) - used) / (now() - began) for pid, used in before.items()}


def _names(tasks: Iterable[int]) -> Iterable[str]:
    return (procfs.read(f"/proc/{each}/comm") or "" for each in tasks)
