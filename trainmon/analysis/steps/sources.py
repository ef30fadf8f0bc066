"""Counts the steps, by the best counter that the job exposes or else by cycles in the samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.counters import Count, Reading, Series, count_of, long_enough
from trainmon.analysis.steps.loops import StepLoop
from trainmon.schema.report import Phase
from trainmon.schema.tick import Tick

_FEEDER = "QueueFeederThread"
_AGREEMENT = 0.15  # Either count may lose steps where it starts again.
_FETCHED_AHEAD = 2  # Batches that a prefetcher holds.
_FAR_BEHIND = 2.5  # A step may enter a phase twice, as a GAN's does, but hardly more often.
_SEVERAL_A_STEP = 1.5  # Half-way between one batch a step and two.
_CAUGHT_ENOUGH = 0.97  # A delayed sampler catches up in bursts, and loses more than chance would.
_FEWEST_CYCLES = 3  # The window's edges cut two.
_LANDMARKS: tuple[tuple[Phase, ...], ...] = (("backward", "optimizer"), ("data",), ("backward",))
"""Each of these comes once a step, in one stretch."""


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
        in_doubt = trainer.share("validation") and not its_own
        return None if in_doubt else _by_loader(feeds, index, cycles)
    # An inner loop may split a batch, or draw one each turn. The loader's own count tells which.
    for at, own in ((i, _count(levels, i)) for i in range(index, -1, -1)):
        # An outer loop's length may be the number of epochs, which would excuse any difference.
        lengths = (each.latest.length or 0 for each in levels[at].counters)
        group = max(lengths, default=0) if at == index else 0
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
    count = long_enough(count_of(readings)) if any(each.value for each in readings) else None
    return count if count and not _lags(count, cycles) else None


def _lags(count: Count, cycles: Cycles) -> bool:
    """A counter that wraps unseen, or the wrong one, falls far behind the cycles in the samples."""
    return cycles.seen >= _FEWEST_CYCLES and count.rate * _FAR_BEHIND < cycles.seen_per_second


def _count(levels: list[StepLoop], index: int) -> Count | None:
    outer = next(iter(levels[index - 1].counters), None) if index else None
    level = levels[index]
    epoch = next(filter(None, (s.latest.length for s in (*level.loaders, *level.counters))), None)
    counts = (
        # A tally may run on across the outer loop's turns.
        each.count(outer) if each.latest.kind == "iterator" else each.count(length=epoch)
        for each in level.counters
    )
    return min(filter(None, map(long_enough, counts)), key=lambda c: c.restarts, default=None)


def _feeds(levels: list[StepLoop], series: Sequence[Series], trainer: TrainerTime) -> list[Series]:
    """The loaders that these loops draw on or, failing those, that another thread runs."""
    if drawn_on := [each for level in levels for each in level.loaders]:
        return drawn_on
    own = {(frame.file, frame.name) for stack in trainer.shares for frame in stack}
    return [s for s in series if s.latest.loader and (s.latest.file, s.latest.function) not in own]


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
    if not (count := long_enough(count)) or not series.latest.loader or _lags(count, cycles):
        return None
    if cycles.per_second:
        one_for_one = count.rate < _SEVERAL_A_STEP * cycles.per_second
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
    seen, share = edges / 2, trainer.share(*landmark) / stepping
    caught = _caught(stepping * pairs / seen, share) if seen >= _FEWEST_CYCLES else 0.0
    rate = seen / seconds
    return Cycles(int(seen), rate, rate / caught if caught >= _CAUGHT_ENOUGH else None)


def _caught(samples_per_step: float, share: float) -> float:
    """The expected share of cycles that Poisson samples catch, given the landmark's share."""

    def hit(part: float) -> float:
        return 1 - math.exp(-samples_per_step * part)

    return hit(share) * hit(1 - share) / hit(1)
