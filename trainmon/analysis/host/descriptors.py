"""How near the job's processes are to their limits on open files, and how fast they get there."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainmon.analysis.host.memory import Growth, MemoryUse, Supply, steady_growth
from trainmon.schema.allowance import OpenFiles

_SMALLEST_GAIN = 16  # Descriptors. Batches in flight and a few logs vary by less.
_RECENT = 6  # Ticks, which hold two readings. The lesser leaves out a passing burst.


@dataclass(frozen=True)
class Descriptors(Supply):
    latest: OpenFiles


def descriptors_of(
    latest: Sequence[OpenFiles], levels: Sequence[MemoryUse], kept: Sequence[MemoryUse]
) -> list[Descriptors]:
    found = []
    for files in (each for each in latest if each.soft_limit):
        growth = _growth(files.pid, kept) or _growth(files.pid, levels)
        recent = (each.open_files.get(files.pid, files.count) for each in levels[-_RECENT:])
        floor = min(recent, default=files.count)
        used = files.count if growth else floor
        found.append(Descriptors(files.soft_limit, used, growth, used, files))
    return found


def _growth(pid: int, levels: Sequence[MemoryUse]) -> Growth | None:
    first = next((each.open_files[pid] for each in levels if pid in each.open_files), None)
    if first is None or levels[-1].open_files.get(pid, 0) - first < _SMALLEST_GAIN:
        return None  # Most jobs, which then need no walk through an hour of levels.
    counts = [(each.time, each.open_files[pid]) for each in levels if pid in each.open_files]
    return steady_growth(counts, _SMALLEST_GAIN)
