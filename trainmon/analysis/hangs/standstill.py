"""Whether the trainer has stood on one line, and whether anything works to get it further."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, pairwise

from trainmon.analysis.gpu.effort import only_spins
from trainmon.analysis.gpu.use import gpu_use
from trainmon.analysis.host.usage import Usage, usage_of
from trainmon.analysis.stacks.code import LoopAt
from trainmon.analysis.stacks.patterns import MODULE_CALL
from trainmon.analysis.stacks.trainer import PhaseSample, TrainerTime
from trainmon.analysis.steps.counters import series_of
from trainmon.schema.progress import LoopCounter
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.tick import Obstacle, Tick, WaitKind

LONGER_THAN_ANY_STEP = 300.0  # Seconds. It guards the largest models' steps from being hangs.
LONGER_THAN_A_PAUSE = 60.0  # Seconds. Scripts sleep for less on purpose, as to stagger a start.
PATIENCE = 8.0  # What a snapshot of 10 s leaves once the workers have filled their queues.
WORTH_REMEMBERING = 3.0  # Seconds. Twice a shorter stay is well within the patience.
BUSY = 0.3  # Of a core. A thread that computes gets as much on a crowded host too.
_AT_WORK = 0.03  # Of a core. Timers and polls take less.
_LATEST_READS = 5  # So that a stray sample or two are outvoted.
_READS_A_STRAY = 30  # A loop that polls is caught off its sleep less often than this.
_MOVING_DATA = 2000.0  # Bytes a second. A heartbeat in a log is less.
_REAL_WORK_A_WAKE = 0.0005  # Seconds. A poll for a lock takes a small part of this.
_TRANSFERS: tuple[WaitKind, ...] = ("file", "network", "write", "socket", "swap")

Stays = Mapping[Frame | LoopAt, float]
"""For lines and loops, the longest stay in each that came to an end."""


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

    @property
    def awaits_gpu(self) -> bool:
        return self.gpu_at_work and self.trainer.kind in ("running", "lock", "other", None)


def longest_waits(trainer: TrainerTime, earlier: Stays) -> dict[Frame | LoopAt, float]:
    def open_loop(sample: PhaseSample) -> LoopAt | None:
        loops = reversed(trainer.code.loops(sample.stack))
        return next((at for at in loops if at.loop.endless or at.loop.conditional), None)

    timeline, longest, latest = trainer.timeline, dict(earlier), _stay(trainer)[-1].start
    updates = (s.start for s in reversed(timeline) if s.phase in ("backward", "optimizer"))
    last_update = next(updates, 0.0)
    on_lines = groupby((s for s in timeline if s.end <= latest), lambda s: trainer.site_of[s.stack])
    in_loops = groupby((s for s in timeline if s.end <= last_update), open_loop)
    for place, group in chain(on_lines, in_loops):
        stay = list(group)
        if place and (seconds := stay[-1].end - stay[0].start) >= WORTH_REMEMBERING:
            longest[place] = max(longest.get(place, 0.0), seconds)
    return longest


def patience_at(place: Frame | LoopAt, longest: Stays) -> float:
    return max(PATIENCE, 2 * longest.get(place, 0.0))


def last_moves(ticks: Sequence[Tick]) -> Iterator[tuple[LoopCounter, float]]:
    """Each counter that has moved, with when it last did."""
    for series in series_of(ticks):
        readings = pairwise(series.readings.items())
        if moves := [at for (_, old), (at, new) in readings if old.value != new.value]:
            yield series.latest, series.times[moves[-1]]


def last_advance(ticks: Sequence[Tick], trainer: TrainerTime) -> float:
    """When a loop that the trainer stands in last took its next item. A poll's turns are none."""
    stack = _stay(trainer)[0].stack
    functions = {(frame.file, frame.name) for frame in stack}
    loops = () if trainer.phase_of[stack] == "validation" else trainer.code.loops(stack)
    polls = {(at.file, at.loop.line) for at in loops if at.loop.endless or at.loop.conditional}
    advances = (
        time
        for counter, time in last_moves(ticks)
        if (counter.file, counter.function) in functions
        and (counter.loader or (counter.line and (counter.file, counter.line) not in polls))
    )
    return max(advances, default=0.0)


def standstill_of(
    ticks: Sequence[Tick],
    trainer: TrainerTime,
    longest: Stays,
    earlier: Standstill | None,
    counted: float | None,
) -> Standstill | None:
    """`counted` is when a loop counter last moved, or when the window opened."""
    stay = _stay(trainer)
    shares = trainer.shares_of(stay)
    stack = max(shares, key=shares.__getitem__)
    site = trainer.site_of[stack]
    since, now = max(stay[-1].start, counted or 0.0, _fell_asleep(ticks)), ticks[-1].time
    if now - since >= WORTH_REMEMBERING:
        since = max(since, last_advance(ticks, trainer))
    if stay[0].end - trainer.spacing < since:
        return None  # No sample shows where it has stood since.
    sampled_lately = now - stay[0].end <= WORTH_REMEMBERING
    if counted is None and not sampled_lately and stay[0].end - since < WORTH_REMEMBERING:
        return None  # It may have moved on in the run that is still being sampled.
    all_the_window = since <= max(ticks[0].time, trainer.timeline[0].start) + 1
    if earlier and earlier.site == site and all_the_window:
        since = min(since, earlier.since)
    if now - since < WORTH_REMEMBERING:
        return None
    lately = max(since, now - PATIENCE)
    main, threads = threads_since(lately, ticks, trainer.thread_id)
    if main is None:
        return None
    gpu = gpu_use(ticks_since(lately, ticks), ticks[-1].runtime)
    return Standstill(
        site=site,
        stack=stack,
        since=since,
        seconds=now - since,
        overdue=now - since >= patience_at(site, longest),
        trainer=main,
        workers=[each for each in threads if each.usage.role == "worker"],
        others=[each for each in threads if each.usage.role == "other"],
        gpu_at_work=gpu.computing,
        gpu_spins=only_spins(gpu.card) if gpu.card else None,
    )


def ticks_since(time: float, ticks: Sequence[Tick]) -> list[Tick]:
    """From the tick that is nearest to that time. They are a second apart."""
    return [tick for tick in ticks if tick.time >= time - 0.5]


def threads_since(
    time: float, ticks: Sequence[Tick], training_thread: int | None = None
) -> tuple[ThreadState | None, list[ThreadState]]:
    """The trainer's, and those of the job's other processes."""
    recent = ticks_since(time, ticks)
    states = [_thread_state(each, recent) for each in usage_of(recent, training_thread)]
    own = next((each for each in states if each.usage.role == "trainer"), None)
    return own, [each for each in states if each is not own]


def _fell_asleep(ticks: Sequence[Tick]) -> float:
    """A whole step may be written on one line. 0 if the trainer still runs, as in a GPU wait."""
    ran = [(tick.time, tick.trainer.main_thread_time) for tick in ticks if tick.trainer]
    busy = [end for (start, a), (end, b) in pairwise(ran) if b - a > BUSY * (end - start)]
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
            continue
        strays += max(1.0, sample.reads / 2)
        # No poll runs the model.
        if stay and (strays > 1 + reads / _READS_A_STRAY or MODULE_CALL.found_in(sample.stack)):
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
