"""Reads the host's process tree and its GPUs, once for all the jobs that are being watched."""

import threading
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from trainmon.probes.clock import now
from trainmon.probes.gpu.probe import GpuProbe, Gpus
from trainmon.probes.guard import Unavailable
from trainmon.probes.linux.tree import Lineage, ProcessTree

_FRESH = 0.25  # Seconds. The driver's figures are means over about as long.
_PATIENCE = 0.6  # Seconds, a little more than the probe gives a card.
_MOST_UNREAD = 64  # For a follower that hangs. The driver's own buffer reaches no further back.


class HostReader:
    """For any number of threads. The driver gives each sample only once, so followers share it."""

    def __init__(self) -> None:
        self.stuck: frozenset[int] = frozenset()
        """The processes that are known to hang a read."""
        self._stop = threading.Event()
        self._tree, self._tree_lock = ProcessTree(), threading.Lock()
        self._probe, self._probe_lock = GpuProbe(self._stop), threading.Lock()
        self._unread: dict[object, list[Gpus]] = {}
        self._jobs: dict[object, Collection[int]] = {}
        self._read_at = 0.0

    def lineage(self) -> Lineage:
        with self._tree_lock:
            return self._tree.read()

    def readable(self, lineage: Lineage) -> Lineage:
        """Without the stuck, and those beneath them, which would look like jobs of their own."""
        if not (stuck := self.stuck):
            return lineage
        left_out = stuck.union(*map(lineage.descendants, stuck))
        return Lineage({pid: up for pid, up in lineage.parents.items() if pid not in left_out})

    def gpus(self, follower: object, job_pids: Collection[int] | None = None) -> Gpus:
        """The latest reading, with all loads since `follower` last asked.

        The cards that may be those of `job_pids` are read closely.
        """
        if not self._probe_lock.acquire(timeout=_PATIENCE):
            raise Unavailable("The NVIDIA driver does not answer.")
        try:
            if job_pids is not None:
                if not self._jobs:
                    self._probe.forget_errors()  # They may be those of a job that is long gone.
                self._jobs[follower] = job_pids
            unread = self._unread.setdefault(follower, [])
            if not unread or now() - self._read_at > _FRESH:
                self._read()
            self._unread[follower] = []
            return joined(unread)
        finally:
            self._probe_lock.release()

    def forget(self, follower: object) -> None:
        self._unread.pop(follower, None)
        self._jobs.pop(follower, None)

    def close(self) -> None:
        self._stop.set()
        self._probe.close()

    def _read(self) -> None:
        reading = self._probe.read(*self._jobs.copy().values())
        self._read_at = now()
        for unread in self._unread.copy().values():
            unread.append(reading)
            del unread[:-_MOST_UNREAD]


def joined(readings: Sequence[Gpus]) -> Gpus:
    """The last of them, with the loads of all."""
    cards = []
    for card in readings[-1].gpus:
        own = [gpu for reading in readings for gpu in reading.gpus if gpu.uuid == card.uuid]
        loads = tuple(load for gpu in own for load in gpu.loads)
        times = tuple(time for gpu in own for time in gpu.load_times)
        cards.append(replace(card, loads=loads, load_times=times))
    return readings[-1]._replace(gpus=tuple(cards))
