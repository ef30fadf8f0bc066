"""Mount tables, read as text: touching a folder on a dead mount would hang."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from trainmon.probes.linux import procfs
from trainmon.probes.masking.patterns import printable, shown_device
from trainmon.schema.tick import Mount

_ESCAPE = re.compile(r"\\([0-7]{3})")


class MountEntry(NamedTuple):
    root: str
    path: str
    type: str
    device: str
    options: str


def parse_mounts(mountinfo: str) -> list[MountEntry]:
    entries = []
    for line in mountinfo.split("\n"):
        head, _, tail = line.partition(" - ")
        left, right = head.split(" "), tail.split(" ")
        if len(left) >= 5 and len(right) >= 3:
            entries.append(MountEntry(*map(_unescaped, (*left[3:5], *right[:3]))))
    return entries


def mounts_holding(pid: int, folders: Iterable[str]) -> tuple[Mount, ...]:
    """The mount of each folder, as the target sees it."""
    wanted = set(folders)
    if not wanted:
        return ()
    # Of two mounts on one path, the later hides the earlier.
    by_path = {
        printable(entry.path): entry
        for entry in parse_mounts(procfs.read(f"/proc/{pid}/mountinfo") or "")
    }
    mounts = [Mount(path, printable(e.type), shown_device(e.device)) for path, e in by_path.items()]
    holders = (Mount.holding(folder, mounts) for folder in sorted(wanted))
    return tuple(dict.fromkeys(mount for mount in holders if mount))


def _unescaped(field: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 8)), field)
