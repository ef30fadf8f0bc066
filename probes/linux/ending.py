"""What can be seen, from outside, of how a process ended."""

import fcntl
import os
import struct
from collections import deque
from typing import Literal

from trainmon.probes.clock import now
from trainmon.probes.linux import procfs
from trainmon.probes.linux.last_words import LastWords
from trainmon.probes.linux.limits import memory_cgroup
from trainmon.probes.linux.target import Target
from trainmon.schema.tick import Exit

_LATELY = 10.0
"""A trainer takes seconds to notice that a worker was killed, and to free its own memory."""
_Scope = Literal["cgroup", "host"]
_PIDFD_GET_INFO, _PIDFD_INFO_EXIT = 0xC040FF0B, 1 << 3
_PIDFD_INFO = struct.Struct("=Q52xi")
"""The mask and the exit status of `struct pidfd_info`, in linux/pidfd.h."""


class EndingProbe:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._counters: dict[_Scope, str] = {"host": "/proc/vmstat"}
        if folder := memory_cgroup(target.pid):
            in_v2 = os.path.exists(f"{folder}/memory.events")
            self._counters["cgroup"] = f"{folder}/memory.{'events' if in_v2 else 'oom_control'}"
        self._kills: deque[tuple[float, dict[_Scope, int]]] = deque()
        self._words, self._pidfd = LastWords(target), _pidfd_of(target)
        self.watch()

    def watch(self) -> None:
        """Once a tick, while the job lives."""
        read = ((scope, procfs.fields(path) or {}) for scope, path in self._counters.items())
        self._kills.append((now(), {s: int(f["oom_kill"]) for s, f in read if "oom_kill" in f}))
        while len(self._kills) > 2 and now() - self._kills[0][0] > _LATELY:
            self._kills.popleft()
        self._words.watch()

    def exit(self, rank: int | None = None) -> Exit:
        """Ranks may share one log, in which torch marks their lines with their `rank`."""
        self.watch()
        before, after = self._kills[0][1], self._kills[-1][1]
        # A container's cgroup is removed with it, which leaves only the host's count.
        scope: _Scope = "cgroup" if "cgroup" in after else "host"
        killed = after.get(scope, 0) > before.get(scope, after.get(scope, 0))
        return Exit(self._wait_status(), scope if killed else None, *self._words.read(rank))

    def close(self) -> None:
        self._words.close()
        if self._pidfd is not None:
            os.close(self._pidfd)
            self._pidfd = None

    def _wait_status(self) -> int | None:
        """A zombie still has it. To another user it may show as 0."""
        stat = procfs.stat(self._target.pid)
        if stat is None or stat.started != self._target.started:
            return self._status_once_reaped()
        return stat.wait_status if stat.wait_status or procfs.is_ours(self._target.pid) else None

    def _status_once_reaped(self) -> int | None:
        """Linux 6.15 and later keep it for whoever holds a pidfd."""
        if self._pidfd is None:
            return None
        try:
            answer = fcntl.ioctl(
                self._pidfd, _PIDFD_GET_INFO, _PIDFD_INFO.pack(_PIDFD_INFO_EXIT, 0)
            )
        except OSError:
            return None
        known, status = _PIDFD_INFO.unpack(answer)
        return int(status) if known & _PIDFD_INFO_EXIT else None


def _pidfd_of(target: Target) -> int | None:
    try:
        descriptor = os.pidfd_open(target.pid)
    except (OSError, AttributeError):  # Some builds of Python lack it.
        return None
    stat = procfs.stat(target.pid)
    if stat and stat.started == target.started:
        return descriptor
    os.close(descriptor)
    return None
