"""Finds the end of a start-up or a warm-up within the window, so that it can be left out."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.evidence import is_importing
from trainmon.analysis.stacks.profile import margin
from trainmon.analysis.stacks.trainer import PhaseSample, TrainerTime
from trainmon.schema.samples import Stack
from trainmon.schema.tick import Tick

_LONGEST_WARM_UP = 120.0  # Seconds. A stall that goes on for longer is worth hearing of.
_SETTLED = 3  # Seconds of steps. A full prefetch queue can hide slow workers for a shorter time.
_FEW_WAITS = 4  # If so few hold most of the loading, they may open epochs, and come again.
_IN_A_STEP = ("data", *patterns.MODEL_PHASES, "sync", "transfer")


def end_of_start_up(ticks: Sequence[Tick], trainer: TrainerTime) -> float | None:
    first_step = _end_of_first_step(ticks, trainer)
    began = first_step or (ticks[0].trainer.started if ticks[0].trainer else None)
    if began is None or ticks[0].time > began + _LONGEST_WARM_UP:
        return first_step
    return _end_of_warm_up(trainer, began) or first_step


def _end_of_warm_up(trainer: TrainerTime, began: float) -> float | None:
    """When the loading in a young job's steps fell to under half, never to be as slow again."""
    samples = [each for each in trainer.timeline if each.start >= began]
    stepping: dict[int, float] = defaultdict(float)
    loading: dict[int, float] = defaultdict(float)
    for sample in (each for each in samples if each.phase in _IN_A_STEP):
        stepping[int(sample.start)] += sample.end - sample.start
        if sample.phase == "data":
            loading[int(sample.start)] += sample.end - sample.start
    seconds, rate = list(stepping), trainer.samples / sum(t.seconds for t in trainer.tracks)

    def share(part: Sequence[int]) -> tuple[float, float]:
        """Of loading, with its margin."""
        whole = sum(stepping[each] for each in part)
        found = sum(loading[each] for each in part) / whole if whole else 0.0
        return found, margin(found, rate * whole)

    falls = {}
    for at in range(1, len(seconds) - _SETTLED + 1):
        if seconds[at] > began + _LONGEST_WARM_UP:
            break
        (before, doubt), (after, later_doubt) = share(seconds[:at]), share(seconds[at:])
        if after < before / 2 and before - doubt > after + later_doubt:
            falls[at] = (before - after) * math.sqrt(at * (len(seconds) - at))
    if not falls:
        return None
    at = max(falls, key=falls.__getitem__)  # The split that explains most of the variance.
    worst_since = max(share(pair)[0] for pair in pairwise(seconds[at:]))
    restarts = any(patterns.turns_workers_over(s.stack) for s in samples if s.start > seconds[at])
    half_way = (share(seconds[:at])[0] + share(seconds[at:])[0]) / 2
    has_passed = worst_since < half_way and not restarts
    return seconds[at] if has_passed and _is_spread(samples, seconds[at]) else None


def _is_spread(samples: Sequence[PhaseSample], until: float) -> bool:
    """The loading until then slowed many steps, and was not a few long waits."""
    runs = groupby((each for each in samples if each.start < until), lambda each: each.phase)
    waits = sorted(sum(s.end - s.start for s in run) for phase, run in runs if phase == "data")
    return sum(waits[-_FEW_WAITS:]) < sum(waits) / 2


def _end_of_first_step(ticks: Sequence[Tick], trainer: TrainerTime) -> float | None:
    """When the first step was over, if the window opens on a job that had not begun to train."""
    updating = trainer.within("backward", "optimizer").keys()
    first = next((each for each in trainer.tracks if not updating.isdisjoint(each.stacks)), None)
    if first is None:
        return None
    later = (sample for sample in trainer.timeline if sample.start >= first.end)
    restarts = any(patterns.turns_workers_over(sample.stack) for sample in later)
    first_workers = not ticks[0].workers and not restarts and any(t.workers for t in ticks)

    def preparing(stack: Stack) -> bool:
        phase, step_loops = trainer.phase_of[stack], trainer.step_loops
        if phase == "data":
            return first_workers and not patterns.FETCH.found_in(stack)
        outside_loop = bool(step_loops) and step_loops.isdisjoint(trainer.code.loops(stack))
        return is_importing(stack) or (phase == "other" and outside_loop)

    # A third of the first track is enough to bend the shares of a short window.
    until = trainer.tracks[0].start + trainer.tracks[0].seconds / 3
    opening = [sample.stack for sample in trainer.timeline if sample.start < until]
    return first.end if opening and all(map(preparing, opening)) else None
