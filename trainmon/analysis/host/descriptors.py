"""How near the job's processes are to their limits on open files, and how fast they get there."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainmon.analysis.host.memory import Growth, MemoryUse, Supply, steady_growth
from trainmon.schema.allowance import OpenFiles

_SMALLEST_GAIN = 16  # Descriptors. Batches in flight and a few logs vary by less.
_RECENT = 3  # Readings. The least of them leaves out a passing burst.


@dataclass(frozen=True)
class Descriptors(Supply):
    latest: OpenFiles


def descriptors_of(
    latest: Sequence[OpenFiles], levels: Sequence[MemoryUse], kept: Sequence[MemoryUse]
) -> list[Descriptors]:
    found = []
    for files in (each for each in latest if each.soft_limit):
        counts = _counts(files.pid, levels)
        growth = _growth(_counts(files.pid, kept)) or _growth(counts)
        floor = min((count for _, count in counts[-_RECENT:]), default=files.count)
        used = files.count if growth else floor
        found.append(Descriptors(files.soft_limit, used, growth, used, files))
    return found


def _counts(pid: int, levels: Sequence[MemoryUse]) -> list[tuple[float, int]]:
    return [(each.time, each.open_files[pid]) for each in levels if pid in each.open_files]


def _growth(counts: Sequence[tuple[float, int]]) -> Growth | None:
    has_risen = counts and counts[-1][1] - counts[0][1] >= _SMALLEST_GAIN
    return steady_growth(counts, _SMALLEST_GAIN) if has_risen else None
