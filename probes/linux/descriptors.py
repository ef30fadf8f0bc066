"""Counts the open files of a trainer and its workers, against their limits."""

import os
import re
import time
from collections import Counter
from collections.abc import Sequence

from trainmon.probes.clock import now
from trainmon.probes.linux import procfs
from trainmon.schema.allowance import DescriptorKind, OpenFiles

_LIMIT = re.compile(r"^Max open files +([0-9]+) +([0-9]+)", re.M)
_LIMIT_LASTS = 30.0  # Seconds. A program mostly sets it once, at its start.
_NEAR = 0.8  # Of the limit. From there on, one that was raised must show at once.
_LISTING_CORES = 0.0001  # For each process, on kernels where counting means listing.
_FAR_MORE = 1.5  # Times as many. Workers that are alike must not take turns, which hides growth.
_NEWEST = 16  # Descriptors, enough for a majority.


class DescriptorProbe:
    """Workers are alike, so one is followed, and one other is compared with it in each reading."""

    def __init__(self, pid: int) -> None:
        self._trainer = _Process(pid)
        self._worker: _Process | None = None
        self._turn = 0
        self._rivals: dict[int, _Process] = {}

    def read(self, workers: Sequence[int]) -> tuple[OpenFiles, ...]:
        self._choose_among(workers)
        followed = (self._trainer, self._worker)
        return tuple(files for each in followed if each and (files := each.read()))

    def _choose_among(self, workers: Sequence[int]) -> None:
        self._rivals = {pid: self._rivals.get(pid) or _Process(pid) for pid in workers}
        if not workers:
            self._worker = None
            return
        self._turn += 1
        rival = self._rivals[workers[self._turn % len(workers)]]
        followed = self._worker if self._worker and self._worker.pid in workers else rival
        self._worker = followed
        if rival is not followed and rival.count() > _FAR_MORE * followed.latest:
            self._worker = rival


class _Process:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.latest = 0
        self._listing_paid_at = 0.0
        self._limits: tuple[int, int] | None = None
        self._limits_stale_at = 0.0
        self._newest: DescriptorKind | None = None
        self._count_at_newest = 0

    def count(self) -> int:
        """0 where it cannot be read."""
        folder = f"/proc/{self.pid}/fd"
        if stated := _stated_count(folder):
            self.latest = stated
        elif now() >= self._listing_paid_at:
            began = time.thread_time()
            self.latest = len(procfs.numbered(folder) or ())
            self._listing_paid_at = now() + (time.thread_time() - began) / _LISTING_CORES
        return self.latest

    def read(self) -> OpenFiles | None:
        if not (count := self.count()):
            return None
        is_near = self._limits is not None and count >= _NEAR * self._limits[0]
        if is_near or now() >= self._limits_stale_at:
            found = _LIMIT.search(procfs.read(f"/proc/{self.pid}/limits") or "")
            self._limits = (int(found[1]), int(found[2])) if found else None
            self._limits_stale_at = now() + _LIMIT_LASTS
        if self._limits is None:
            return None
        # Only after a real change, since batches in flight come and go.
        if abs(count - self._count_at_newest) >= max(_NEWEST, count // 4):
            self._newest, self._count_at_newest = _newest(self.pid, count), count
        return OpenFiles(self.pid, count, *self._limits, self._newest)


def _stated_count(folder: str) -> int:
    """From Linux 6.2, the folder's size is its number of entries. Before that it is 0."""
    try:
        return os.stat(folder).st_size
    except OSError:
        return 0


def _newest(pid: int, count: int) -> DescriptorKind | None:
    """A new descriptor gets the lowest free number, so those that pile up lie at the top."""
    numbers = range(max(0, count - _NEWEST), count)
    links = (procfs.link(f"/proc/{pid}/fd/{number}") for number in numbers)
    kinds = Counter(_kind(link) for link in links if link)
    return next((kind for kind, found in kinds.items() if found > _NEWEST / 2), None)


def _kind(link: str) -> DescriptorKind | None:
    if link.startswith("/dev/shm/torch_"):
        return "tensors"
    if link.startswith("socket:"):
        return "sockets"
    if link.startswith("pipe:"):
        return "pipes"
    return "files" if link.startswith("/") and not link.startswith("/dev/") else None
