"""Counts the steps, with the best counter that the job happens to expose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trainmon.analysis.counting import Count, Reading, count_of
from trainmon.analysis.cycles import Cycles
from trainmon.analysis.series import Series
from trainmon.analysis.step_loop import Level
from trainmon.analysis.trainer import TrainerTime
from trainmon.records.tick import Tick

_SHORTEST_SPAN = 0.8
_FEEDER = "QueueFeederThread"
_AGREEMENT, _FETCHED_AHEAD = 0.15, 2


@dataclass(frozen=True)
class Counted:
    count: Count
    level: int
    """The index of the loop that turns once a batch."""
    loader: Series | None
    """The loader whose batches those are."""


def counted_steps(
    levels: list[Level], series: Sequence[Series], trainer: TrainerTime, cycles: Cycles
) -> Counted | None:
    if not levels:
        return None
    over_loader = [index for index, level in enumerate(levels) if level.takes_batches]
    index = over_loader[-1] if over_loader else len(levels) - 1
    level, count = levels[index], _count(levels, index)
    if level.is_epochs and count and count.steps:
        return None
    for each in level.counters:
        if count and any(reading.loader for reading in each.readings.values()):
            return Counted(count, index, each)
    feeds = [(each, each.count()) for each in _feeds(levels[: index + 1], series, trainer)]
    if count is None:
        # Of two loaders that advance, one may be validation's.
        moving = sum(bool(fed and fed.steps) for _, fed in feeds)
        its_own = moving == 1 and bool(level.loaders)
        return (
            _by_loader(feeds, index, cycles) if its_own or not trainer.share("validation") else None
        )
    # An inner loop may split a batch, or draw one each turn. The loader's own count tells which.
    for at, own in ((i, _count(levels, i)) for i in range(index, -1, -1)):
        group = max((each.latest.length or 0 for each in levels[at].counters), default=0)
        agreeing = [each for each, fed in feeds if own and fed and _agree(own, fed, group)]
        if own and agreeing and (at == index or own.steps > _FETCHED_AHEAD):
            same = len({(each.latest.loader, each.latest.length) for each in agreeing}) == 1
            return Counted(own, at, agreeing[-1] if same else None)
    doubted = _lags(count, cycles) and not level.takes_batches
    return None if doubted else Counted(count, index, None)


def queue_count(ticks: Sequence[Tick], trainer: TrainerTime, cycles: Cycles) -> Count | None:
    """For each batch that it takes, the loader writes one new request to a worker's queue."""
    if trainer.share("validation"):
        return None  # Those batches would pass for steps.
    feeders = {
        track.thread
        for tick in ticks
        for track in tick.tracks
        if track.pid == tick.job.pid and track.name == _FEEDER
    }
    readings = []
    for tick in ticks:
        threads = [t for t in tick.trainer.threads if t.id in feeders] if tick.trainer else []
        # A feeder beyond one a worker serves some other queue.
        if threads and len(threads) == len(tick.workers):
            readings.append(Reading(tick.time, sum(each.write_calls or 0 for each in threads)))
    count = _long_enough(count_of(readings)) if any(each.value for each in readings) else None
    return count if count and not _lags(count, cycles) else None


def _lags(count: Count, cycles: Cycles) -> bool:
    """A counter that wraps unseen, or the wrong one, falls far behind the cycles in the samples."""
    return cycles.seen > 2 and count.rate * 2.5 < cycles.seen_per_second


def _count(levels: list[Level], index: int) -> Count | None:
    outer = next(iter(levels[index - 1].counters), None) if index else None
    level = levels[index]
    epoch = next(filter(None, (s.latest.length for s in (*level.loaders, *level.counters))), None)
    counts = (
        # A tally may run on across the outer loop's turns.
        each.count(outer) if each.latest.kind == "iterator" else each.count(length=epoch)
        for each in level.counters
    )
    return min(filter(None, map(_long_enough, counts)), key=lambda c: c.restarts, default=None)


def _long_enough(count: Count | None) -> Count | None:
    return count if count and count.seconds >= _SHORTEST_SPAN else None


def _feeds(levels: list[Level], series: Sequence[Series], trainer: TrainerTime) -> Iterator[Series]:
    """The loaders that these loops draw on or, failing those, that another thread runs."""
    drawn_on = [each for level in levels for each in level.loaders]
    yield from drawn_on
    if not drawn_on:
        running = {(f.file, f.name) for stack in trainer.shares for f in stack}
        for each in series:
            if each.latest.loader and (each.latest.file, each.latest.function) not in running:
                yield each


def _agree(steps: Count, batches: Count, group: int) -> bool:
    """A loop that accumulates gradients may fetch a whole group of batches at once."""
    ahead = _FETCHED_AHEAD + (group if steps.restarts or batches.steps <= group else 0)
    if not batches.steps:
        return steps.steps <= min(ahead, 4 * _FETCHED_AHEAD)
    return abs(steps.steps - batches.steps) <= _AGREEMENT * steps.steps + min(ahead, batches.steps)


def _by_loader(feeds: list[tuple[Series, Count | None]], at: int, cycles: Cycles) -> Counted | None:
    """For a loop with no counter of its own."""
    moving = [(each, count) for each, count in feeds if count and count.steps] or feeds
    if len({(each.latest.loader, each.latest.length) for each, _ in moving}) != 1:
        return None
    series, count = max(moving, key=lambda pair: len(pair[0].readings))
    if not (count := _long_enough(count)) or not series.latest.loader or _lags(count, cycles):
        return None
    if cycles.per_second:
        one_for_one = count.rate < 1.5 * cycles.per_second
    else:  # Single samples are often packed into batches further on.
        one_for_one = (series.latest.loader.batch_size or 1) > 1
    return Counted(count, at, series) if one_for_one or not count.steps else None
