"""Counts steps as cycles in the order of the samples, where they are slow enough to be seen."""

import math
from itertools import pairwise
from typing import NamedTuple

from trainmon.analysis.trainer import TrainerTime
from trainmon.records.report import Phase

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
