"""What can be seen, from outside, of how a process ended."""

import os
from collections import deque
from typing import Literal

from trainmon.probes.clock import now
from trainmon.probes.linux import procfs
from trainmon.probes.linux.limits import memory_cgroup
from trainmon.probes.linux.target import Target
from trainmon.schema.tick import Exit

_LATELY = 10.0
"""A trainer takes seconds to notice that a worker was killed, and to free its own memory."""
_Scope = Literal["cgroup", "host"]


class EndingProbe:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._counters: dict[_Scope, str] = {"host": "/proc/vmstat"}
        if folder := memory_cgroup(target.pid):
            in_v2 = os.path.exists(f"{folder}/memory.events")
            self._counters["cgroup"] = f"{folder}/memory.{'events' if in_v2 else 'oom_control'}"
        self._kills: deque[tuple[float, dict[_Scope, int]]] = deque()
        self.watch()

    def watch(self) -> None:
        """Once a tick, while the job lives."""
        read = ((scope, procfs.fields(path) or {}) for scope, path in self._counters.items())
        self._kills.append((now(), {s: int(f["oom_kill"]) for s, f in read if "oom_kill" in f}))
        while len(self._kills) > 2 and now() - self._kills[0][0] > _LATELY:
            self._kills.popleft()

    def exit(self) -> Exit:
        self.watch()
        before, after = self._kills[0][1], self._kills[-1][1]
        # A container's cgroup is removed with it, which leaves only the host's count.
        scope: _Scope = "cgroup" if "cgroup" in after else "host"
        killed = after.get(scope, 0) > before.get(scope, after.get(scope, 0))
        return Exit(self._wait_status(), scope if killed else None)

    def _wait_status(self) -> int | None:
        """A zombie still has it. To another user it may show as 0."""
        stat = procfs.stat(self._target.pid)
        if stat is None or stat.started != self._target.started:
            return None
        return stat.wait_status if stat.wait_status or procfs.is_ours(self._target.pid) else None
