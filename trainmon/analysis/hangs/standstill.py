"""Whether the trainer has stood on one line, and whether anything works to get it further."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from trainmon.analysis.gpu.effort import only_spins
from trainmon.analysis.gpu.use import gpu_use
from trainmon.analysis.host.usage import Usage, usage_of
from trainmon.analysis.stacks.trainer import PhaseSample, TrainerTime
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.tick import Obstacle, Tick, WaitKind

LONGER_THAN_ANY_STEP = 300.0
PATIENCE = 8.0
"""What a snapshot of 10 s leaves once the workers have filled their queues."""
_WORTH_REMEMBERING = 3.0
_LATEST_READS = 5
_AT_WORK, _BUSY = 0.03, 0.3
_MOVING_DATA = 2000.0
_REAL_WORK_A_WAKE = 0.0005
"""A poll for a lock takes a small part of this."""
_TRANSFERS: tuple[WaitKind, ...] = ("file", "network", "write", "socket", "swap")


@dataclass(frozen=True)
class ThreadState:
    """One process's main thread, over the last few seconds."""

    usage: Usage
    kind: WaitKind | None
    obstacle: Obstacle | None
    holder_works: bool

    @property
    def polls(self) -> bool:
        return (self.usage.wakes or 0) >= 2

    @property
    def busy(self) -> bool:
        return self.usage.cpu >= _AT_WORK * self.usage.seconds

    @property
    def works(self) -> bool:
        usage = self.usage
        if self.busy or self.holder_works:
            return True
        moved = (usage.written_bytes or 0) + (usage.storage_bytes or 0)
        if usage.role == "other":  # Loggers' helpers read /proc all day.
            return moved >= _MOVING_DATA * usage.seconds
        if usage.role == "worker" and usage.read_bytes:
            return True
        if moved + (usage.read_bytes or 0) >= _MOVING_DATA * usage.seconds:
            return True
        each_wake = usage.running / (usage.wakes or 1)
        return self.polls and (self.kind in _TRANSFERS or each_wake >= _REAL_WORK_A_WAKE)


@dataclass(frozen=True)
class Standstill:
    site: Frame
    stack: Stack
    since: float
    seconds: float
    overdue: bool
    """It has lasted well beyond any earlier wait on that line, and no counter has moved."""
    trainer: ThreadState
    workers: list[ThreadState]
    others: list[ThreadState]
    gpu_at_work: bool
    gpu_spins: bool | None


def longest_waits(trainer: TrainerTime, earlier: Mapping[Frame, float]) -> dict[Frame, float]:
    """For each line, the longest stay on it that came to an end."""
    longest = dict(earlier)
    latest = _stay(trainer)[-1].start
    ended = (sample for sample in trainer.timeline if sample.end <= latest)
    for site, group in groupby(ended, lambda sample: trainer.site_of[sample.stack]):
        stay = list(group)
        if (seconds := stay[-1].end - stay[0].start) >= _WORTH_REMEMBERING:
            longest[site] = max(longest.get(site, 0.0), seconds)
    return longest


def standstill_of(
    ticks: Sequence[Tick],
    trainer: TrainerTime,
    longest: Mapping[Frame, float],
    earlier: Standstill | None,
    counted: float | None,
) -> Standstill | None:
    """`counted` is when a loop counter last moved, or when the window opened."""
    stay = _stay(trainer)
    shares = trainer.shares_of(stay)
    stack = max(shares, key=shares.__getitem__)
    site = trainer.site_of[stack]
    since, now = max(stay[-1].start, counted or 0.0, _fell_asleep(ticks)), ticks[-1].time
    if stay[0].end - trainer.spacing < since:
        return None  # No sample shows where it has stood since.
    sampled_lately = now - stay[0].end <= _WORTH_REMEMBERING
    if counted is None and not sampled_lately and stay[0].end - since < _WORTH_REMEMBERING:
        return None  # It may have moved on in the run that is still being sampled.
    all_the_window = since <= max(ticks[0].time, trainer.timeline[0].start) + 1
    if earlier and earlier.site == site and all_the_window:
        since = min(since, earlier.since)
    if now - since < _WORTH_REMEMBERING:
        return None
    recent = [tick for tick in ticks if tick.time >= max(since, now - PATIENCE) - 0.5]
    threads = thread_states(recent, trainer.thread_id)
    main = next((each for each in threads if each.usage.role == "trainer"), None)
    if main is None:
        return None
    gpu = gpu_use(recent, ticks[-1].runtime)
    return Standstill(
        site=site,
        stack=stack,
        since=since,
        seconds=now - since,
        overdue=now - since >= max(PATIENCE, 2 * longest.get(site, 0.0)),
        trainer=main,
        workers=[each for each in threads if each.usage.role == "worker"],
        others=[each for each in threads if each.usage.role == "other"],
        gpu_at_work=gpu.computing,
        gpu_spins=only_spins(gpu.card) if gpu.card else None,
    )


def thread_states(ticks: Sequence[Tick], training_thread: int | None = None) -> list[ThreadState]:
    return [_thread_state(each, ticks) for each in usage_of(ticks, training_thread)]


def _fell_asleep(ticks: Sequence[Tick]) -> float:
    """A whole step may be written on one line. 0 if the trainer still runs, as in a GPU wait."""
    ran = [(tick.time, tick.trainer.main_thread_time) for tick in ticks if tick.trainer]
    busy = [end for (start, a), (end, b) in pairwise(ran) if b - a > _BUSY * (end - start)]
    return busy[-1] if busy and busy[-1] < ran[-1][0] else 0.0


def _stay(trainer: TrainerTime) -> list[PhaseSample]:
    """The latest samples on one line, newest first. A polling loop strays now and then."""
    timeline, site = trainer.timeline, trainer.site_of
    latest: dict[Frame, float] = defaultdict(float)
    for sample in reversed(timeline):
        if (left := _LATEST_READS - sum(latest.values())) <= 0:
            break
        latest[site[sample.stack]] += min(left, sample.reads)
    usual = max(latest, key=latest.__getitem__)
    stay: list[PhaseSample] = []
    reads = strays = 0.0
    for sample in reversed(timeline):
        if site[sample.stack] == usual:
            stay.append(sample)
            reads += sample.reads
        elif (strays := strays + max(1.0, sample.reads / 2)) > 1 + reads / 30 and stay:
            break
    return stay


def _thread_state(usage: Usage, ticks: Sequence[Tick]) -> ThreadState:
    waits = [wait for tick in ticks[1:] for wait in tick.waits if wait.pid == usage.latest.pid]
    kinds: Counter[WaitKind] = Counter()
    for wait in waits:
        kinds[wait.kind] += wait.count
    kind = max(kinds, key=kinds.__getitem__, default=None)
    obstacles = [wait.obstacle for wait in waits if wait.obstacle and wait.kind == kind]
    held = [each.holder_cpu_time for each in obstacles if each.holder_cpu_time is not None]
    holder_works = bool(held) and held[-1] - held[0] >= _AT_WORK * usage.seconds
    return ThreadState(usage, kind, obstacles[-1] if obstacles else None, holder_works)
