"""Finds pauses in training, such as a save or a validation pass, in the order of the samples."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import Hot, Shares, hot_lines
from trainmon.analysis.stacks.trainer import PhaseSample, TrainerTime
from trainmon.frameworks.pattern import Pattern, any_found
from trainmon.schema.report import EventKind, Phase
from trainmon.schema.samples import Stack
from trainmon.schema.tick import Tick

_KIND_OF_PHASE: dict[Phase, EventKind] = {
    "checkpoint": "checkpoint",
    "validation": "validation",
    "logging": "logging",
    "compile": "recompile",
}
_STEPPING: tuple[Phase, ...] = ("forward", "backward", "optimizer", "sync", "transfer")
_TURNOVER = (
    Pattern("torch/utils/data/dataloader.py", "_shutdown_workers"),
    Pattern("torch/utils/data/dataloader.py", r"_MultiProcessingDataLoaderIter\.__init__"),
    Pattern("multiprocessing/process.py", "start"),
)
_EMPTY_CACHE = Pattern("torch/", "empty_cache")
_NEAR_A_BIRTH = 0.3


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


def pauses_of(trainer: TrainerTime, ticks: Sequence[Tick]) -> dict[EventKind, Pause]:
    samples = trainer.timeline
    kind_of = {stack: _kind(stack, trainer) for stack in trainer.shares}
    kinds = [kind_of[sample.stack] for sample in samples]
    for index in _restarting(samples, _births(ticks)):
        kinds[index] = "worker_restart"
    pauses = {}
    for kind in dict.fromkeys(filter(None, kinds)):
        shares = {stack: share for stack, share in trainer.shares.items() if kind_of[stack] == kind}
        if kind == "worker_restart":  # The same stacks also wait for ordinary batches.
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


def _restarting(samples: Sequence[PhaseSample], births: set[float]) -> Iterator[int]:
    """The waits for data in which workers end or begin, up to their first batch."""
    groups = groupby(range(len(samples)), key=lambda index: samples[index].phase == "data")
    waits = [list(indexes) for in_data, indexes in groups if in_data]
    chosen = {w[0]: w for w in waits if any(turns_workers_over(samples[i].stack) for i in w)}
    # A fork can be over between two samples.
    for birth in births:
        near = (
            wait
            for wait in waits
            if samples[wait[0]].start - _NEAR_A_BIRTH
            < birth
            < samples[wait[-1]].end + _NEAR_A_BIRTH
        )
        if longest := max(
            near, key=lambda w: samples[w[-1]].end - samples[w[0]].start, default=None
        ):
            chosen[longest[0]] = longest
    for wait in chosen.values():
        yield from wait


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
    """A validation pass is changed in its own code, not in the model or the data set."""
    cut: Shares = {}
    for stack, share in shares.items():
        if trainer.phase_of[stack] == "validation":
            stack = patterns.above_model(stack) or stack
        cut[stack] = cut.get(stack, 0.0) + share
    return cut
