"""Steps a second, from the best counter that the job happens to expose."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trainmon.analysis import patterns
from trainmon.analysis.counting import Count, Reading, count_of, count_of_local
from trainmon.analysis.cycles import Cycles
from trainmon.analysis.trainer import TrainerTime
from trainmon.records.pace import Steps, StepSource
from trainmon.records.progress import STEP_NAMES
from trainmon.records.tick import Stack, Tick

_SHORTEST_SPAN = 1.0
_FEEDER = "QueueFeederThread"


class _Key(NamedTuple):
    file: str
    function: str
    name: str


def steps_of(ticks: Sequence[Tick], trainer: TrainerTime, cycles: Cycles) -> Steps | None:
    for source, count in _counts(ticks, trainer):
        # A counter that wraps unseen falls far behind the cycles that the samples show.
        if count and count.seconds >= _SHORTEST_SPAN and count.rate * 2.5 >= cycles.seen_per_second:
            return Steps(round(count.rate, 3), source)
    return Steps(round(cycles.per_second, 3), "cycles") if cycles.per_second else None


def has_counted(ticks: Sequence[Tick], trainer: TrainerTime) -> bool:
    """Whether a counter shows that the job stepped at some time, perhaps before we came."""
    workers = max((len(tick.workers) for tick in ticks), default=0)
    prefetched = 2 * workers
    return any(
        reading.batch_index >= prefetched for tick in ticks for reading in tick.progress.workers
    ) or any(series[-1].value > 0 for series in _loop_counters(ticks, trainer))


def _counts(
    ticks: Sequence[Tick], trainer: TrainerTime
) -> Iterator[tuple[StepSource, Count | None]]:
    counts = filter(None, map(count_of_local, _loop_counters(ticks, trainer)))
    yield "counter", min(counts, key=lambda count: count.restarts, default=None)
    # The loader's own counts would take validation batches for steps.
    if not trainer.share("validation"):
        yield "queue", count_of(_queue_readings(ticks))
        readings = [each for tick in ticks for each in tick.progress.workers]
        yield "worker", count_of_local([Reading(each.time, each.batch_index) for each in readings])


def _loop_counters(ticks: Sequence[Tick], trainer: TrainerTime) -> Iterator[list[Reading]]:
    dumps = [
        (reading.time, {_Key(c.file, c.function, c.name): c.value for c in reading.counters})
        for tick in ticks
        for reading in tick.progress.counters
    ]
    for counter, epoch in _step_counters(trainer):
        series = [
            Reading(time, values[counter], tuple(map(values.get, epoch)) or None)
            for time, values in dumps
            if counter in values
        ]
        if series:
            yield series


def _step_counters(trainer: TrainerTime) -> list[tuple[_Key, list[_Key]]]:
    """The counters of the loop that turns once a batch, each with those that mark its restarts."""
    stack = _step_stack(trainer)
    loops = [each for each in trainer.code.loops(stack) if each in trainer.step_loops]
    if not loops:
        if not trainer.share("data", *patterns.MODEL_PHASES):
            return []  # Any script may have a `step`.
        return [(_Key(f.file, f.function, name), []) for f in stack[::-1] for name in STEP_NAMES]
    fetching = {(frame.file, frame.line) for each in trainer.within("data") for frame in each}
    over_loader = [i for i, each in enumerate(loops) if (each.file, each.loop.line) in fetching]
    index = over_loader[-1] if over_loader else len(loops) - 1
    file, function, loop = loops[index]
    epoch = [
        _Key(outer.file, outer.function, name)
        for outer in loops[max(0, index - 1) : index]
        for name in (*outer.loop.counters, *outer.loop.tallies)[:1]
    ]
    found: list[tuple[_Key, list[_Key]]] = [(_Key(file, function, n), []) for n in loop.tallies]
    found += [(_Key(file, function, name), epoch) for name in loop.counters]
    # Frameworks pass the batch's index down from a loop that keeps it in an attribute.
    return found or [(_Key(f.file, f.function, STEP_NAMES[0]), []) for f in stack]


def _step_stack(trainer: TrainerTime) -> Stack:
    """The most usual call of backward or, if that is too brief to be caught, any other."""
    for phase in ("backward", "data", "optimizer"):
        totals: dict[Stack, float] = defaultdict(float)
        for stack, share in trainer.within(phase).items():
            totals[patterns.callers_of(phase, stack)] += share
        if totals:
            return max(totals, key=totals.__getitem__)
    return max(trainer.shares, key=trainer.shares.__getitem__)


def _queue_readings(ticks: Sequence[Tick]) -> list[Reading]:
    """For each batch that it takes, the loader writes one new request to a worker's queue."""
    feeders = {
        thread.id
        for tick in ticks
        for chunk in tick.chunks
        if chunk.pid == tick.job.pid
        for thread in chunk.threads
        if thread.name == _FEEDER
    }
    readings = []
    for tick in ticks:
        threads = [t for t in tick.trainer.threads if t.id in feeders] if tick.trainer else []
        # A feeder beyond one a worker serves some other queue.
        if threads and len(threads) == len(tick.workers):
            writes = sum(thread.write_calls or 0 for thread in threads)
            readings.append(Reading(tick.time, writes, frozenset(t.id for t in threads)))
    return readings if any(reading.value for reading in readings) else []
