"""The pools of memory that the job can exhaust, and how fast it fills them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from trainmon.analysis.gpu.card import Card
from trainmon.schema.gpu import Gpu
from trainmon.schema.tick import Process, Tick

PoolName = Literal["cgroup", "host", "shm", "gpu"]

_PARTS = 4  # Their floors give three rises, the fewest that tell a line from a curve or a jump.
_SHORTEST = 7.0  # Seconds, so that a snapshot of 10 s can show growth.
_SHORTEST_FOR_OTHERS = 120.0  # Other programs grow for a while whenever one starts.
_STARTING = 30.0  # Seconds in which a child grows by its imports and its copy of the data set.
SMALLEST_GAIN = 8 << 20  # A heap that gathers nothing varies by less.
_STEADY = 0.5  # Of the mean rate. A warm-up's last rise falls below it.
_A_DIP = 0.01  # Of the gain. Smaller falls are the allocator's.
_FLOOR = 3  # Levels, of which the least is without a batch in flight.
_KEPT_EVERY = 10.0  # Seconds. The window itself shows faster growth.
_KEPT_LEVELS = 360  # An hour of them.


_Sizes = dict[tuple[int, float], int]
"""By a process's PID and start."""


class MemoryUse(NamedTuple):
    time: float
    used: dict[PoolName, int]
    job: int
    """Summed over forks, which share most of it: only its rise means anything."""
    job_on_gpu: int | None
    private: _Sizes
    """Of the trainer, and of the children that have got past their start. So is `shared`."""
    shared: _Sizes
    open_files: dict[int, int]
    """By PID."""


class Growth(NamedTuple):
    rate: float
    seconds: float
    """How long it was seen to go on."""
    straight: bool
    """It never fell back, as a heap that is still settling does."""


@dataclass(frozen=True)
class Supply:
    """Something that the job can use up."""

    size: int
    used: int
    """The least in the last few ticks, so that one batch in flight does not count."""
    growth: Growth | None
    """The job's own."""
    held: int
    """The part of `used` that may be the job's."""

    @property
    def full(self) -> float:
        return self.used / self.size

    @property
    def time_left(self) -> float:
        return max(0, self.size - self.used) / self.growth.rate if self.growth else math.inf


@dataclass(frozen=True)
class Pool(Supply):
    name: PoolName
    filling: Growth | None
    """A lasting rise of `used`, whoever causes it."""


def memory_uses(ticks: Sequence[Tick], card: Card | None) -> list[MemoryUse]:
    return [
        MemoryUse(
            tick.time,
            {name: used for name, (used, _) in _pools(tick, card).items()},
            sum(each.private_memory or 0 for each in tick.processes),
            _job_on_gpu(tick, card) if card else None,
            {(each.pid, each.started): _private(each) for each in _settled(tick)},
            {(each.pid, each.started): each.memory - _private(each) for each in _settled(tick)},
            {each.pid: each.count for each in tick.allowance.open_files} if tick.allowance else {},
        )
        for tick in ticks
        if tick.processes
    ]


def is_starting(process: Process, time: float) -> bool:
    return process.role != "trainer" and time - process.started < _STARTING


def _settled(tick: Tick) -> list[Process]:
    return [each for each in tick.processes if not is_starting(each, tick.time)]


def _private(process: Process) -> int:
    return process.memory if process.private_memory is None else process.private_memory


def thinned(kept: Sequence[MemoryUse], latest: Sequence[MemoryUse]) -> tuple[MemoryUse, ...]:
    """An hour of levels, for leaks too slow to show in one window."""
    due = latest and (not kept or latest[-1].time - kept[-1].time >= _KEPT_EVERY)
    return (*kept, latest[-1])[-_KEPT_LEVELS:] if due else tuple(kept)


def pools_of(
    ticks: Sequence[Tick], levels: Sequence[MemoryUse], kept: Sequence[MemoryUse], card: Card | None
) -> list[Pool]:
    pools = []
    for name, (latest, size) in _pools(ticks[-1], card).items():
        growth = _growth_of(name, kept) or _growth_of(name, levels)
        filling = _filling_of(name, kept) or _filling_of(name, levels)
        recent = (level.used[name] for level in levels[-_FLOOR:] if name in level.used)
        used = latest if growth else min(recent, default=latest)
        own = {"host": levels[-1].job, "gpu": levels[-1].job_on_gpu}.get(name) if levels else None
        pools.append(Pool(size, used, growth, min(used, own or used), name, filling))
    return pools


def _reading(tick: Tick, card: Card) -> Gpu | None:
    return next((gpu for gpu in tick.gpus if gpu.uuid == card.latest.uuid), None)


def _job_on_gpu(tick: Tick, card: Card) -> int | None:
    if (gpu := _reading(tick, card)) is None:
        return None
    listed = card.job_memory_in(gpu)
    return gpu.memory_used if listed is None and not card.shared else listed


def _pools(tick: Tick, card: Card | None) -> dict[PoolName, tuple[int, int]]:
    host, limits = tick.host, tick.limits
    pools: dict[PoolName, tuple[int | None, int | None]] = {}
    if limits:
        pools["cgroup"] = limits.memory_used, limits.memory
        pools["shm"] = limits.shared_memory_used, limits.shared_memory
    if host and host.memory_total and host.memory_available is not None:
        pools["host"] = host.memory_total - host.memory_available, host.memory_total
    if card and (gpu := _reading(tick, card)):
        pools["gpu"] = gpu.memory_used, (gpu.memory_total or 0) - (gpu.memory_reserved or 0)
    return {name: (used, size) for name, (used, size) in pools.items() if size and used is not None}


def _growth_of(name: PoolName, levels: Sequence[MemoryUse]) -> Growth | None:
    if name == "gpu":
        return steady_growth([(each.time, each.job_on_gpu) for each in levels if each.job_on_gpu])
    sizes = [(each.time, each.shared if name == "shm" else each.private) for each in levels]
    own = steady_growth(_gains(sizes))
    if name == "host" or own is None:  # Other programs make the host's level too uneven to ask.
        return own
    pool = _rise_of(name, levels)
    return min(pool, own, key=lambda each: each.rate) if pool else None


def _filling_of(name: PoolName, levels: Sequence[MemoryUse]) -> Growth | None:
    """By other programs, or by forked workers: a page that they copy was in their size before."""
    rise = _rise_of(name, levels) if name != "gpu" else None
    return rise if rise and rise.seconds >= _SHORTEST_FOR_OTHERS else None


def _rise_of(name: PoolName, levels: Sequence[MemoryUse]) -> Growth | None:
    return steady_growth([(each.time, each.used[name]) for each in levels if name in each.used])


def _gains(series: Sequence[tuple[float, _Sizes]]) -> list[tuple[float, int]]:
    """What the processes have gained since each was first seen. One that joins adds nothing."""
    first: _Sizes = {}
    return [
        (time, sum(size - first.setdefault(process, size) for process, size in sizes.items()))
        for time, sizes in series
    ]


def trend_of(levels: Sequence[MemoryUse], kept: Sequence[MemoryUse]) -> float | None:
    """Bytes a second that the job's lasting processes gain, steadily or not."""
    series = kept if len(kept) >= 2 * _PARTS else levels
    if len(series) < 2 * _FLOOR or series[-1].time - series[0].time < _SHORTEST:
        return None
    first, last = series[:_FLOOR], series[-_FLOOR:]
    lasting = set(first[0].private).intersection(*(each.private for each in (*first, *last)))

    def floor(part: Sequence[MemoryUse]) -> tuple[int, float]:
        return min((sum(each.private[key] for key in lasting), each.time) for each in part)

    (before, since), (after, until) = floor(first), floor(last)
    if not lasting or until <= since:
        return None
    sizes = [(e.time, sum(e.private.get(key, 0) for key in lasting)) for e in series]
    # A heap wanders by megabytes, so a smaller change counts only if it is steady.
    is_real = abs(after - before) >= SMALLEST_GAIN or steady_growth(sizes, smallest=1)
    return (after - before) / (until - since) if is_real else 0.0


def steady_growth(
    series: Sequence[tuple[float, int]], smallest: int = SMALLEST_GAIN
) -> Growth | None:
    """A leak raises the floor in each part of the series. Warm-up slows; batches come and go."""
    if len(series) < 2 * _PARTS or series[-1][0] - series[0][0] < _SHORTEST:
        return None
    start, span = series[0][0], series[-1][0] - series[0][0]
    parts: list[list[tuple[float, int]]] = [[] for _ in range(_PARTS)]
    for time, used in series:
        parts[min(_PARTS - 1, int(_PARTS * (time - start) / span))].append((time, used))
    if not all(parts):
        return None
    floors = [min(part, key=lambda point: point[1]) for part in parts]
    rates = [(b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(floors)]
    gained = floors[-1][1] - floors[0][1]
    rate = gained / (floors[-1][0] - floors[0][0])
    last_rise = series[-1][1] - floors[-1][1]
    still_rising = last_rise >= _STEADY**2 * rate * (series[-1][0] - floors[-1][0])
    steady = gained >= smallest and min(rates) >= _STEADY * rate and still_rising
    straight = all(b[1] - a[1] > -_A_DIP * gained for a, b in pairwise(series))
    return Growth(rate, span, straight) if steady else None
