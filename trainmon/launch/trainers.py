"""Finds the trainers or launchers to record, beneath a command that may be a shell script."""

import threading
from collections.abc import Iterator

from trainmon.probes import procfs
from trainmon.probes.clock import now
from trainmon.probes.ranks.candidate import runs_torch
from trainmon.probes.target import WORKER_NAME, Target, runs_python
from trainmon.probes.tree import ProcessTree

_LOOK_EVERY, _QUICK_LOOKS, _QUICK_FOR = 1.0, 0.05, 1.0
_NO_MERE_CHECK = 3.0
"""Scripts often start with a Python that only prints torch's version."""


def trainers_of(command: Target, stop: threading.Event) -> Iterator[int]:
    """One after another. Each is expected to have ended before the next is asked for."""
    tree, began, born_after = ProcessTree(), now(), 0.0
    while command.alive() and not stop.is_set():
        if runs_python(command.pid):
            yield command.pid
            return
        below = sorted(tree.descendants(command.pid))
        if trainer := next((pid for pid in below if _trains(pid, born_after)), None):
            yield trainer
            born_after = now() - _NO_MERE_CHECK  # Its fellow ranks are no new trainers.
        stop.wait(_QUICK_LOOKS if now() - began < _QUICK_FOR else _LOOK_EVERY)


def _trains(pid: int, born_after: float) -> bool:
    stat = procfs.stat(pid)
    if stat is None or stat.name == WORKER_NAME:
        return False
    if not born_after <= stat.started <= now() - _NO_MERE_CHECK:
        return False
    return bool(runs_torch(Target(pid, stat.started)))
