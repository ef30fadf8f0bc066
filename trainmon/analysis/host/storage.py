"""How long a group of processes waits on storage, where, and with what size of reads."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import dirname

from trainmon.analysis.host.usage import Usage, ratio, total
from trainmon.schema.tick import Mount, WaitKind

_MOST = 0.8  # Of the waits. The rest may be for labels, or for another data set.


@dataclass(frozen=True)
class Storage:
    blocked: float
    """Seconds asleep in opens, reads and page faults, summed over the group."""
    looks: int
    """How many sampled waits that rests on."""
    over_network: bool
    folder: str | None
    mount: Mount | None
    read_size: float | None
    reads_per_second: float | None
    bytes_per_second: float | None
    device_bytes_per_second: float | None
    through_a_thread: bool = False
    """Only the stacks show the waits."""


def storage_of(
    group: Sequence[Usage], mounts: Sequence[Mount], seconds: float, kinds: Sequence[WaitKind]
) -> Storage:
    waits = sum((each.waits for each in group), Counter[tuple[WaitKind, str | None]]())
    by_kind = {kind: sum(each.blocked_on(kind) for each in group) for kind in kinds}
    over_network = by_kind.get("network", 0.0) > by_kind.get("file", 0.0)
    folders = Counter({folder: count for (_, folder), count in waits.items() if folder})
    folder = None if over_network else main_folder(folders, mounts)
    calls = total(each.read_calls for each in group)
    read = total(each.read_bytes for each in group)
    return Storage(
        blocked=sum(by_kind.values()),
        looks=sum(count for (kind, _), count in waits.items() if kind in kinds),
        over_network=over_network,
        folder=folder,
        mount=Mount.holding(folder, mounts) if folder else None,
        read_size=ratio(read, calls),
        reads_per_second=ratio(calls, seconds),
        bytes_per_second=ratio(read, seconds),
        device_bytes_per_second=ratio(total(each.storage_bytes for each in group), seconds),
    )


def main_folder(folders: Counter[str], mounts: Sequence[Mount]) -> str | None:
    """The deepest folder that holds most of the waits. Data sets often have one for each clip."""
    if not folders:
        return None
    beneath: Counter[str] = Counter()
    for folder, count in folders.items():
        mount = Mount.holding(folder, mounts)
        top = mount.path if mount else "/"
        beneath[folder] += count
        while folder not in (top, dirname(folder)):
            folder = dirname(folder)
            beneath[folder] += count
    enough = _MOST * max(beneath.values())
    return max((folder for folder, count in beneath.items() if count >= enough), key=len)
