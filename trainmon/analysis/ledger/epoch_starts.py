"""Finds the waits for data that open an epoch: for new workers, or for a slow first batch."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, groupby, pairwise

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.trainer import PhaseSample
from trainmon.analysis.steps.counters import Count
from trainmon.schema.report import EventKind, Phase
from trainmon.schema.samples import Frame
from trainmon.schema.tick import Tick

_NEAR = 0.3  # Seconds by which the counter's and the sampler's times of one moment may differ.
_MANY_BATCHES = 10  # A prefetch queue holds fewer, so a longer wait is not just its refilling.
_OFTEN = 1 / 3  # Of the epochs. A chance match of a fork with an epoch's start is far rarer.


def waits_at_epoch_starts(
    samples: Sequence[PhaseSample], ticks: Sequence[Tick], count: Count | None
) -> dict[EventKind, list[int]]:
    """The indexes of the samples in such waits, by their kind."""
    waits = _waits(samples, "data")
    openings = _longest_near(samples, waits, count.pass_ends if count else ())
    first_batches = _first_batches(samples, waits, openings, count) if count else []
    births = {p.started for tick in ticks for p in tick.workers if p.started > ticks[0].time}
    restarts = _restarting(samples, waits, births, openings)
    if restarts and first_batches and _workers_iterate(ticks, samples, restarts):
        first_batches, restarts = first_batches + restarts, []
    if restarts:  # Validation's loader is built alike, and the same setting keeps its workers.
        held_out = _waits(samples, "validation")
        restarts += _restarting(samples, held_out, set(), {})
    slow_starts = sorted({*chain(*first_batches)} - {*chain(*restarts)})
    return {"epoch_start": slow_starts, "worker_restart": sorted(chain(*restarts))}


def _waits(samples: Sequence[PhaseSample], phase: Phase) -> list[list[int]]:
    """The indexes of each run of samples in which that phase gets a batch."""

    def waits(index: int) -> bool:
        sample = samples[index]
        return sample.phase == phase and (phase == "data" or patterns.LOADER.found_in(sample.stack))

    return [list(run) for inside, run in groupby(range(len(samples)), key=waits) if inside]


def _length(samples: Sequence[PhaseSample], wait: list[int]) -> float:
    return samples[wait[-1]].end - samples[wait[0]].start


def _longest_near(
    samples: Sequence[PhaseSample], waits: list[list[int]], spans: Iterable[tuple[float, float]]
) -> dict[int, list[int]]:
    """The longest wait near each span of time, by its first sample."""
    found = {}
    for since, until in spans:
        near = (
            wait
            for wait in waits
            if samples[wait[0]].start < until + _NEAR and since - _NEAR < samples[wait[-1]].end
        )
        if longest := max(near, key=partial(_length, samples), default=None):
            found[longest[0]] = longest
    return found


def _first_batches(
    samples: Sequence[PhaseSample],
    waits: list[list[int]],
    openings: dict[int, list[int]],
    count: Count,
) -> list[list[int]]:
    """Of the waits that open an epoch, those far longer than the waits for other batches."""
    if 2 * len(count.pass_ends) > len(count.course):
        return []  # With epochs so short, every wait is near the start of one.
    # At the window's edges, a wait may be for an epoch whose start the counter did not show.
    since, until = count.course[1][0] + _NEAR, count.course[-2][0] - _NEAR
    inside = (w for w in waits if since < samples[w[0]].start and samples[w[-1]].end < until)
    others = [_length(samples, wait) for wait in inside if wait[0] not in openings]
    # Where loading takes most of each step, the steps between two waits go unseen.
    usual, longest_other = sum(others) / max(1.0, count.steps), max(others, default=0.0)
    least = max(_NEAR, _MANY_BATCHES * usual, 2 * longest_other)
    return [wait for wait in openings.values() if _length(samples, wait) >= least]


def _workers_iterate(
    ticks: Sequence[Tick], samples: Sequence[PhaseSample], waits: list[list[int]]
) -> bool:
    """In those waits, they run an iterable data set, as they would again if they had stayed."""
    spans = [(samples[wait[0]].start, samples[wait[-1]].end) for wait in waits]
    seen = iterating = 0.0
    for track in (t for tick in ticks for t in tick.tracks if t.is_main and t.pid != tick.job.pid):
        for start, end, stack in track.samples:
            overlap = sum(max(0.0, min(end, until) - max(start, since)) for since, until in spans)
            seen += overlap * bool(stack)
            iterating += overlap * any(_is_iterating(pair) for pair in pairwise(stack))
    return iterating > 2 / 3 * seen


def _is_iterating(frames: tuple[Frame, Frame]) -> bool:
    caller, callee = frames
    by_name = caller.function.startswith("_Iterable") or callee.name in ("__iter__", "__next__")
    return by_name and patterns.FETCH.matches(caller)


def _restarting(
    samples: Sequence[PhaseSample],
    waits: list[list[int]],
    births: set[float],
    openings: dict[int, list[int]],
) -> list[list[int]]:
    """The waits for data in which workers end or begin, up to their first batch."""
    chosen = {
        w[0]: w for w in waits if any(patterns.turns_workers_over(samples[i].stack) for i in w)
    }
    # A fork can be over between two samples.
    chosen |= _longest_near(samples, waits, ((birth, birth) for birth in births))
    # In short epochs, workers come and go between two ticks. A loader restarts in all or in none.
    if len(chosen.keys() & openings.keys()) >= max(2, _OFTEN * len(openings)):
        chosen |= openings
    return list(chosen.values())
