"""Without stacks: for how long nothing in the job has used a CPU, a GPU or a disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from trainmon.analysis.gpu.use import gpu_use
from trainmon.analysis.hangs.standstill import PATIENCE, ThreadState, threads_since, ticks_since
from trainmon.analysis.host.usage import usage_of
from trainmon.schema.tick import Tick

_STIRRING = 0.1  # Of a core. The kernel counts CPU time too coarsely for less to show in a tick.


@dataclass(frozen=True)
class Idleness:
    since: float
    seconds: float
    trainer: ThreadState
    workers: list[ThreadState]


def idleness_of(ticks: Sequence[Tick], earlier: float | None) -> Idleness | None:
    """`earlier` is when the idleness of the last window began."""
    since = ticks[-1].time
    for after, before in pairwise(reversed(ticks)):
        used = sum(each.cpu for each in usage_of([before, after]))
        if used >= _STIRRING * (after.time - before.time):
            break
        since = before.time
    else:
        since = since if earlier is None else min(since, earlier)
    if ticks[-1].time - since < PATIENCE:
        return None
    trainer, threads = threads_since(since, ticks)
    gpu = gpu_use(ticks_since(since, ticks), ticks[-1].runtime)
    perhaps_its_own = gpu.match == "unclear" and any(card.load for card in gpu.cards)
    if gpu.computing or perhaps_its_own or not trainer or any(t.works for t in (trainer, *threads)):
        return None
    workers = [each for each in threads if each.usage.role == "worker"]
    return Idleness(since, ticks[-1].time - since, trainer, workers)
