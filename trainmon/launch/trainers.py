"""Finds the process to record, beneath a command that may be a script or a launcher."""

import threading
from collections.abc import Iterator
from posixpath import basename

from trainmon.probes import procfs
from trainmon.probes.clock import now
from trainmon.probes.target import WORKER_NAME, Target, runs_python
from trainmon.probes.tree import ProcessTree

_LAUNCHERS = {
    *("torchrun", "torch.distributed.run", "torch.distributed.launch"),
    *("accelerate", "deepspeed", "deepspeed.launcher.launch", "conda", "mamba"),
}
_LOOK_EVERY, _QUICK_LOOKS, _QUICK_FOR = 1.0, 0.05, 1.0
_NO_MERE_CHECK = 3.0
"""Scripts often start with a Python that only prints torch's version."""


def trainers_of(command: Target, stop: threading.Event) -> Iterator[int]:
    """One after another. Each is expected to have ended before the next is asked for."""
    tree, began, born_after = ProcessTree(), now(), 0.0
    while command.alive() and not stop.is_set():
        if _is_python(command.pid):
            yield command.pid
            return
        below = sorted(tree.descendants(command.pid))
        if trainer := next((pid for pid in below if _trains(pid, born_after)), None):
            yield trainer
            born_after = now() - _NO_MERE_CHECK  # Its fellow ranks are no new trainers.
        stop.wait(_QUICK_LOOKS if now() - began < _QUICK_FOR else _LOOK_EVERY)


def _is_python(pid: int) -> bool:
    launches = _LAUNCHERS.intersection(map(basename, procfs.arguments(pid)[:4]))
    return bool(runs_python(pid)) and not launches


def _trains(pid: int, born_after: float) -> bool:
    stat = procfs.stat(pid)
    if stat is None or stat.name == WORKER_NAME:
        return False
    if not born_after <= stat.started <= now() - _NO_MERE_CHECK:
        return False
    return _is_python(pid) and any("libtorch" in path for path, _ in procfs.mapped_files(pid) or ())
