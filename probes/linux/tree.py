"""Finds a process's descendants without reading every process on the host each time."""

import os
from collections.abc import Collection

from trainmon.probes.linux import procfs


class Lineage:
    """The host's processes at one moment."""

    def __init__(self, parents: dict[int, int]) -> None:
        self.parents = parents
        self._children: dict[int, list[int]] = {}
        for pid in sorted(parents):
            self._children.setdefault(parents[pid], []).append(pid)

    def children(self, parent: int) -> list[int]:
        return self._children.get(parent, [])

    def descendants(self, root: int, without: Collection[int] = ()) -> list[int]:
        """Parents before children. Started from a notebook, trainmon would find itself here."""
        found, seen = [root], {root, os.getpid(), *without}
        for pid in found:
            children = [child for child in self._children.get(pid, ()) if child not in seen]
            seen.update(children)
            found += children
        return found[1:]


class ProcessTree:
    def __init__(self) -> None:
        # Keyed by PID and inode: /proc gives a reused PID a new inode.
        self._parents: dict[tuple[int, int], int] = {}

    def descendants(self, root: int) -> list[int]:
        return self.read().descendants(root)

    def read(self) -> Lineage:
        known, self._parents = self._parents, {}
        with os.scandir("/proc") as entries:
            keys = [(int(each.name), each.inode()) for each in entries if each.name.isdigit()]
        for key in keys:
            if key in known:
                self._parents[key] = known[key]
            elif stat := procfs.stat(key[0]):
                self._parents[key] = stat.parent
        return Lineage({pid: parent for (pid, _), parent in self._parents.items()})
