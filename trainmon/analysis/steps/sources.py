"""Counts the steps, by the best counter that the job exposes or else by cycles in the samples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.counters import Count, Reading, Series, count_of
from trainmon.analysis.steps.loops import StepLoop
from trainmon.schema.report import Phase
from trainmon.schema.tick import Tick

_SHORTEST_SPAN = 0.8
_FEEDER = "QueueFeederThread"
_AGREEMENT, _FETCHED_AHEAD = 0.15, 2


# Each of these comes once a step, in one stretch.
_LANDMARKS: tuple[tuple[Phase, ...], ...] = (("backward", "optimizer"), ("data",), ("backward",))
_CAUGHT_ENOUGH = 0.97
"""A delayed sampler catches up in bursts, so real jobs lose more cycles than the model says."""
_FEWEST = 3


class Cycles(NamedTuple):
    seen: int
    seen_per_second: float
    per_second: float | None
    """Corrected for the cycles that fell between samples; None if most did."""


@dataclass(frozen=True)
class Counted:
    count: Count
    level: int
    """The index of the loop that turns once a batch."""
    loader: Series | None
    """The loader whose batches those are."""


def counted_steps(
    levels: list[StepLoop], series: Sequence[Series], trainer: TrainerTime, cycles: Cycles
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


def _count(levels: list[StepLoop], index: int) -> Count | None:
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


def _feeds(
    levels: list[StepLoop], series: Sequence[Series], trainer: TrainerTime
) -> Iterator[Series]:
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


def cycles_of(trainer: TrainerTime) -> Cycles:
    # Samples that fall in a pause do not help to catch a step.
    stepping = 1 - trainer.share("validation", "checkpoint", "compile")
    landmark = min(_LANDMARKS, key=lambda phases: abs(trainer.share(*phases) - stepping / 2))
    edges = pairs = 0
    seconds = 0.0
    for track in trainer.tracks:
        inside = [trainer.phase_of.get(stack) in landmark for stack in track.stacks]
        order = (inside[index] for index in track.order if track.stacks[index])
        edges += sum(before != after for before, after in pairwise(order))
        whole = 1 - sum(time for stack, time in track.totals if not stack) / track.seconds
        if reads := round(whole * track.reads):
            pairs += reads - 1
            seconds += track.seconds * (1 - 1 / reads)
    if not seconds or stepping <= 0:
        return Cycles(0, 0.0, None)
    seen = edges / 2
    rate = _corrected(
        seen / seconds, stepping * pairs / seconds, trainer.share(*landmark) / stepping
    )
    return Cycles(int(seen), seen / seconds, rate if seen >= _FEWEST else None)


def _corrected(seen_rate: float, sample_rate: float, share: float) -> float | None:
    rate = seen_rate
    for _ in range(20):
        if not rate or (caught := _caught(sample_rate / rate, share)) < _CAUGHT_ENOUGH:
            return None
        rate = seen_rate / caught
    return rate


def _caught(samples_per_step: float, share: float) -> float:
    """The expected share of cycles that Poisson samples catch, given the landmark's share."""

    def hit(part: float) -> float:
        return 1 - math.exp(-samples_per_step * part)

    return hit(share) * hit(1 - share) / hit(1)
