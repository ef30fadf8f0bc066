"""Finds a process's descendants without reading every process on the host each time."""

import os

from trainmon.probes import procfs


class ProcessTree:
    def __init__(self) -> None:
        # Keyed by PID and inode: /proc gives a reused PID a new inode.
        self._parents: dict[tuple[int, int], int] = {}

    def descendants(self, root: int) -> list[int]:
        """Parents before children. Started from a notebook, trainmon would find itself here."""
        children: dict[int, list[int]] = {}
        for (pid, _), parent in self._refreshed().items():
            children.setdefault(parent, []).append(pid)
        found = [root]
        for pid in found:
            found.extend(sorted(set(children.pop(pid, ())) - {os.getpid()}))
        return found[1:]

    def _refreshed(self) -> dict[tuple[int, int], int]:
        known, self._parents = self._parents, {}
        with os.scandir("/proc") as entries:
            keys = [(int(each.name), each.inode()) for each in entries if each.name.isdigit()]
        for key in keys:
            if key in known:
                self._parents[key] = known[key]
            elif stat := procfs.stat(key[0]):
                self._parents[key] = stat.parent
        return self._parents
