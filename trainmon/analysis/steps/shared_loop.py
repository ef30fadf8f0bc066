"""Finds the passes in which a loop that trains only validates.

In `for phase in ("train", "val")`, both kinds of pass have the same stacks. So the samples of
one that validates are told by their time, and get a frame that says so.
"""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from trainmon.analysis.stacks.code import Code
from trainmon.analysis.stacks.patterns import VALIDATION_PASS
from trainmon.analysis.stacks.trainer import PhaseSample, TrainerTime
from trainmon.analysis.steps.counters import Series
from trainmon.schema.samples import Sample, Stack, Track
from trainmon.schema.tick import Tick

_FEWEST_TURNS = 2  # One lies between any two steps.
_SURELY_SEEN = 8  # Reads expected in backward or the update. All miss it once in 3,000 times.


class Pass(NamedTuple):
    start: float
    end: float
    loops: set[tuple[str, int]]
    """The file and line of each loop that may have made it."""


def validation_passes(ticks: Sequence[Tick], trainer: TrainerTime) -> tuple[Pass, ...]:
    """The stretches in which such a loop ran the model on several batches, and did not learn."""
    shared = {(at.file, at.loop.line) for at in trainer.step_loops if at.loop.shared}
    learning = trainer.share("backward", "optimizer")
    if not (shared and learning):
        return ()
    values = {
        poll.time: each.value
        for tick in ticks
        for poll in tick.progress.counters
        for each in poll.counters
        if (each.file, each.line) in shared and each.kind == "iterator"
    }
    readings = sorted(values.items())
    reads: dict[tuple[float, float], float] = {}
    for samples in _between_steps(trainer):
        start, end = samples[0].start, samples[-1].end
        runs_the_model = any(each.phase == "forward" for each in samples)
        if runs_the_model and (until := _end_of_pass(readings, start, end)):
            reads[start, until] = sum(each.reads for each in samples)
    stepping = max(learning, 1 - sum(reads.values()) / trainer.reads)
    sure = (span for span in reads if reads[span] * learning / stepping >= _SURELY_SEEN)
    return tuple(Pass(start, end, shared) for start, end in sure)


def _between_steps(trainer: TrainerTime) -> Iterator[list[PhaseSample]]:
    runs = groupby(trainer.timeline, key=lambda each: each.phase in ("backward", "optimizer"))
    return (list(samples) for learns, samples in runs if not learns)


def _end_of_pass(readings: list[tuple[float, int]], start: float, end: float) -> float | None:
    """None if the counter did not show several batches between these times."""
    first, last = (bisect(readings, time, key=lambda each: each[0]) for time in (start, end))
    turns, until = 0, end
    for (earlier, before), (time, after) in pairwise(readings[max(0, first - 1) : last]):
        if after < before and turns >= _FEWEST_TURNS and after <= 1:
            until = (earlier + time) / 2  # The next epoch's first batch, before its backward.
        elif after < before:
            turns, until = turns + after - 1, end
        elif earlier > start:
            turns += after - before
    return until if turns >= _FEWEST_TURNS else None


def marked(tracks: Sequence[Track], passes: Sequence[Pass], code: Code) -> list[Track]:
    """The tracks, with one more outermost frame on what such a loop ran in these passes."""

    def stack_of(sample: Sample) -> Stack:
        middle = (sample.start + sample.end) / 2
        is_within = any(each.start < middle < each.end for each in passes)
        if is_within and any(at.loop.shared for at in code.loops(sample.stack)):
            return (VALIDATION_PASS, *sample.stack)
        return sample.stack

    def remade(track: Track) -> Track:
        samples = (each._replace(stack=stack_of(each)) for each in track.samples)
        return Track.of(track.pid, track.thread, track.name, samples, track.reads, track.worth)

    def overlaps(track: Track) -> bool:
        return any(each.start < track.end and track.start < each.end for each in passes)

    return [remade(each) if overlaps(each) else each for each in tracks]


def training_only(series: Sequence[Series], passes: Sequence[Pass]) -> list[Series]:
    """As if the job had been outside the loop in these passes."""

    def remade(one: Series) -> Series:
        at = one.latest.file, one.latest.line
        spans = [each for each in passes if at in each.loops]
        kept = {
            index: reading
            for index, reading in one.readings.items()
            if not any(each.start < one.times[index] < each.end for each in spans)
        }
        return Series(one.times, kept)

    return [each for each in map(remade, series) if each.readings] if passes else list(series)
