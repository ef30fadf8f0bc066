"""Estimates what the trainer was doing while the GPU idled.

NVML averages over longer than many steps, so the idle time is divided in this order:

1. A stretch of 0.75 s or more in code that queues no kernels is compared with the load during it.
2. What is left goes to the other time in such code, in proportion and at most its own length.
3. Next comes the code that queues kernels, which was too slow to keep the queue filled.
4. Syncs come last, because a GPU is mostly working while the host waits for it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from trainmon.analysis.gpu.card import Card, mean_of
from trainmon.analysis.stacks.python_work import PythonWork
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.schema.report import GpuIdle, IdleDuring
from trainmon.schema.samples import Stack

_EDGE = 0.25  # Seconds. A load that is read so soon into a stretch may be of the one before.
_SHORTEST_STRETCH = 3 * _EDGE  # So that it holds readings of its own.
_DRAINED = 0.1  # Load. With more, the stretch may be many short steps that the samples missed.
_LIKELIEST_FIRST: tuple[tuple[IdleDuring, ...], ...] = (
    ("data", "checkpoint", "logging", "compile", "python", "other", "transfer", "rollout"),
    ("forward", "backward", "optimizer", "validation", "communication", "generation"),
    ("sync",),
)
"""Code that queues no kernels, code that does, and code that waits for them."""


def idle_of(
    idle: float, card: Card, trainer: TrainerTime, python: Sequence[PythonWork], copying: float
) -> GpuIdle:
    doing: dict[Stack, IdleDuring] = dict(trainer.phase_of)
    doing.update({stack: "python" for work in python for stack in work.stacks})
    brief: dict[IdleDuring, float] = defaultdict(float)
    for stack, share in trainer.shares.items():
        brief[doing[stack]] += share
    # The rest of a copy's time is a wait for kernels.
    brief["sync"] += brief["transfer"] - copying
    brief["transfer"] = copying
    during: dict[IdleDuring, float] = defaultdict(float)
    for what, share, load in _long_stretches(card, trainer, doing):
        during[what] += share * (1 - load)
        brief[what] -= share
    for tier in _LIKELIEST_FIRST:
        left = max(0.0, idle - sum(during.values()))
        if tier is _LIKELIEST_FIRST[-1] and left < trainer.margin(idle):
            break  # What is left over is the samples' error.
        room = {what: brief[what] for what in tier if brief[what] > 0}
        for what, share in room.items():
            during[what] += share * min(1.0, left / sum(room.values()))
    scale = idle / total if (total := sum(during.values())) else 0.0
    ranked = sorted(during.items(), key=lambda item: -item[1])
    parts = {what: round(share * scale, 3) for what, share in ranked}
    return GpuIdle(round(idle, 3), {what: share for what, share in parts.items() if share})


def _long_stretches(
    card: Card, trainer: TrainerTime, doing: Mapping[Stack, IdleDuring]
) -> Iterator[tuple[IdleDuring, float, float]]:
    """Each with its share of the time, and the load that was measured within it."""
    readings = [pair for g in card.readings for pair in zip(g.load_times, g.loads, strict=False)]
    span = trainer.timeline[-1].end - trainer.timeline[0].start
    for what, group in groupby(trainer.timeline, key=lambda sample: doing[sample.stack]):
        samples = list(group)
        start, end = samples[0].start, samples[-1].end
        if end - start >= _SHORTEST_STRETCH and what in _LIKELIEST_FIRST[0]:
            load = mean_of(load for time, load in readings if start + _EDGE < time < end)
            if load is not None and load < _DRAINED:
                yield what, (end - start) / span, load
