"""Finds pauses in training, such as a save or a validation pass, in the order of the samples."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, pairwise
from statistics import fmean
from typing import NamedTuple

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import Hot, Shares, hot_lines
from trainmon.analysis.stacks.trainer import PhaseSample, TrainerTime
from trainmon.analysis.steps.counters import Count
from trainmon.frameworks.pattern import Pattern, any_found
from trainmon.schema.report import EventKind, Phase
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.tick import Tick

_KIND_OF_PHASE: dict[Phase, EventKind] = {
    "checkpoint": "checkpoint",
    "validation": "validation",
    "logging": "logging",
    "compile": "recompile",
}
_STEPPING: tuple[Phase, ...] = ("forward", "backward", "optimizer", "sync", "transfer")
_TURNOVER = (
    Pattern(patterns.LOADER.path, "_shutdown_workers"),
    Pattern("torch/utils/data/dataloader.py", r"_MultiProcessingDataLoaderIter\.__init__"),
    Pattern("multiprocessing/process.py", "start"),
)
_EMPTY_CACHE = Pattern("torch/", "empty_cache")
_NEAR = 0.3
_MANY_BATCHES = 10
_OFTEN = 1 / 3


class Episode(NamedTuple):
    start: float
    end: float
    seconds: float
    """Within the pause's own code."""
    reads: float
    cut: bool
    """It was under way when watching began."""


class Pause(NamedTuple):
    episodes: list[Episode]
    shares: Shares
    lines: list[Hot]


def pauses_of(
    trainer: TrainerTime, ticks: Sequence[Tick], count: Count | None
) -> dict[EventKind, Pause]:
    samples = trainer.timeline
    kind_of = {stack: _kind(stack, trainer) for stack in trainer.shares}
    kinds = [kind_of[sample.stack] for sample in samples]
    groups = groupby(range(len(samples)), key=lambda index: samples[index].phase == "data")
    waits = [list(indexes) for in_data, indexes in groups if in_data]
    openings = _longest_near(samples, waits, count.pass_ends if count else ())
    first_batches = _first_batches(samples, waits, openings, count) if count else []
    restarts = _restarting(samples, waits, _births(ticks), openings)
    if restarts and first_batches and _workers_iterate(ticks, samples, restarts):
        first_batches, restarts = first_batches + restarts, []
    for index in chain(*first_batches):
        kinds[index] = "epoch_start"
    for index in chain(*restarts):
        kinds[index] = "worker_restart"
    pauses = {}
    for kind in dict.fromkeys(filter(None, kinds)):
        shares = {stack: share for stack, share in trainer.shares.items() if kind_of[stack] == kind}
        if kind in (
            "worker_restart",
            "epoch_start",
        ):  # The same stacks also wait for ordinary batches.
            shares = trainer.shares_of(s for s, k in zip(samples, kinds, strict=True) if k == kind)
        episodes = list(_episodes(samples, kinds, kind))
        pauses[kind] = Pause(episodes, shares, hot_lines(_outside(shares, trainer), trainer.code))
    return pauses


def beyond_a_batch(restarts: Pause, seconds_a_batch: float) -> float:
    """The part of the restarts that workers which stayed would save, if they are slow anyway.

    A wait runs on into the next where the step between is not sampled, so the short ones tell.
    """
    lengths = sorted(each.seconds for each in restarts.episodes)
    return max(0.0, lengths[len(lengths) // 4] - seconds_a_batch) / fmean(lengths)


def turns_workers_over(stack: Stack) -> bool:
    return patterns.LOADER.found_in(stack) and any_found(_TURNOVER, stack)


def _kind(stack: Stack, trainer: TrainerTime) -> EventKind | None:
    phase = trainer.phase_of[stack]
    collects = trainer.code.tag(stack[-1]) == "collect" or _EMPTY_CACHE.found_in(stack[-1:])
    return "gc" if collects and phase != "data" else _KIND_OF_PHASE.get(phase)


def _births(ticks: Sequence[Tick]) -> set[float]:
    return {p.started for tick in ticks for p in tick.workers if p.started > ticks[0].time}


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
    by_name = frames[0].function.startswith("_Iterable") or frames[1].name in (
        "__iter__",
        "__next__",
    )
    return by_name and patterns.FETCH.found_in(frames[:1])


def _restarting(
    samples: Sequence[PhaseSample],
    waits: list[list[int]],
    births: set[float],
    openings: dict[int, list[int]],
) -> list[list[int]]:
    """The waits for data in which workers end or begin, up to their first batch."""
    chosen = {w[0]: w for w in waits if any(turns_workers_over(samples[i].stack) for i in w)}
    # A fork can be over between two samples.
    chosen |= _longest_near(samples, waits, ((birth, birth) for birth in births))
    # In short epochs, workers come and go between two ticks. A loader restarts in all or in none.
    if len(chosen.keys() & openings.keys()) >= max(2, _OFTEN * len(openings)):
        chosen |= openings
    return list(chosen.values())


def _episodes(
    samples: Sequence[PhaseSample], kinds: Iterable[EventKind | None], kind: EventKind
) -> Iterator[Episode]:
    """An episode lasts until the model steps again."""
    telling = (
        (each == kind, sample)
        for sample, each in zip(samples, kinds, strict=True)
        if each == kind or (each is None and sample.phase in _STEPPING)
    )
    for index, (inside, group) in enumerate(groupby(telling, key=lambda pair: pair[0])):
        if inside:
            own = [sample for _, sample in group]
            seconds = sum(sample.end - sample.start for sample in own)
            yield Episode(
                own[0].start, own[-1].end, seconds, sum(s.reads for s in own), cut=index == 0
            )


def _outside(shares: Shares, trainer: TrainerTime) -> Shares:
    """A validation pass is changed in its own code, not in what training runs too."""
    cut: Shares = {}
    shared = {frame for stack in trainer.within("forward") for frame in stack}
    for stack, share in shares.items():
        if trainer.phase_of[stack] == "validation":
            stack = patterns.above_model(stack) or stack
            own = [depth for depth, frame in enumerate(stack, 1) if frame not in shared]
            stack = stack[: max(own, default=len(stack))]
        cut[stack] = cut.get(stack, 0.0) + share
    return cut
