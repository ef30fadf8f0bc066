"""Without stacks: for how long nothing in the job has used a CPU, a GPU or a disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from trainmon.analysis.gpu.use import gpu_use
from trainmon.analysis.hangs.standstill import PATIENCE, ThreadState, thread_states
from trainmon.analysis.host.usage import usage_of
from trainmon.schema.tick import Tick

_STIRRING = 0.1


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
    recent = [tick for tick in ticks if tick.time >= since]
    threads = thread_states(recent)
    trainer = next((each for each in threads if each.usage.role == "trainer"), None)
    gpu = gpu_use(recent, ticks[-1].runtime)
    perhaps_its_own = gpu.match == "unclear" and any(card.load for card in gpu.cards)
    if not trainer or any(each.works for each in threads) or gpu.computing or perhaps_its_own:
        return None
    workers = [each for each in threads if each.usage.role == "worker"]
    return Idleness(since, ticks[-1].time - since, trainer, workers)
