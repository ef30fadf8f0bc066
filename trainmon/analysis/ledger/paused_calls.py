"""Finds the calls of the model that come only while the counter stands still."""

from bisect import bisect_right
from collections import Counter
from itertools import pairwise

from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.counters import Count
from trainmon.schema.samples import Stack

_FAR_LONGER = 4  # Times the usual step. Batches of uneven size stay below that.
_FEWEST_READS = 5  # Fewer may all fall into one slow step by chance.
_AT_THE_EDGES = 0.25  # Of a pause's reads, those that lie between it and the counter's readings.


def paused_calls(trainer: TrainerTime, count: Count) -> dict[Stack, bool]:
    """For each call that the window tells of, whether it runs in pauses and not in steps."""
    stands = _stands(count)
    inside: Counter[Stack] = Counter()
    outside: Counter[Stack] = Counter()
    callers = trainer.reader.roles.model_calls
    for sample in trainer.timeline:
        if (call := trainer.reader.call_of(sample.stack)) in callers:
            middle = (sample.start + sample.end) / 2
            at = bisect_right(stands, middle, key=lambda stand: stand[0]) - 1
            paused = at >= 0 and middle < stands[at][1]
            (inside if paused else outside)[call] += max(1, round(sample.reads))
    reads = {call: n for call, n in (inside + outside).items() if n >= _FEWEST_READS}
    in_steps = {call for call in reads if outside[call] >= max(_FEWEST_READS, inside[call])}
    # Unless another call is seen to be the forward pass, the job may only have been stopped.
    paused_ones = {c for c in reads if in_steps and outside[c] <= _AT_THE_EDGES * reads[c]}
    return dict.fromkeys(in_steps, False) | dict.fromkeys(paused_ones, True)


def _stands(count: Count) -> list[tuple[float, float]]:
    """The stretches between two rises of the count in which steps took far longer than usual."""
    rises = [b for a, b in pairwise(count.course) if b[1] > a[1]]
    marks = [count.course[0], *rises, count.course[-1]]
    stretches = [(a[0], b[0], max(1.0, b[1] - a[1])) for a, b in pairwise(marks)]
    # The median step, where a mean would be bent by the very pauses that we look for.
    passed = usual = 0.0
    for start, end, steps in sorted(stretches, key=lambda s: (s[1] - s[0]) / s[2]):
        if passed < count.steps / 2:
            passed, usual = passed + steps, (end - start) / steps
    return [(a, b) for a, b, steps in stretches if usual and b - a >= _FAR_LONGER * usual * steps]
