"""Which GPUs are the job's, and how busy they are."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from trainmon.records.tick import Gpu, Runtime, Tick

Tie = Literal["listed", "absent", "unclear"]
"""NVML lists the job on a GPU; the job is surely on none; or the evidence allows both."""

NO_LOAD = 0.005


@dataclass(frozen=True)
class Card:
    latest: Gpu
    load: float | None
    load_margin: float
    own: bool
    shared: bool
    job_memory: int | None


@dataclass(frozen=True)
class GpuUse:
    cards: list[Card]
    tie: Tie
    hidden: bool

    @property
    def card(self) -> Card | None:
        """The job's busiest GPU. A stray context on another card says nothing of its speed."""
        own = [card for card in self.cards if card.own and card.load is not None]
        return max(own, key=lambda card: card.load or 0.0, default=None)

    @property
    def load(self) -> float | None:
        return self.card.load if self.card else None

    @property
    def idle(self) -> float | None:
        return None if self.load is None else 1 - self.load

    @property
    def own_load(self) -> float | None:
        """On a card that others use too, the load is only an upper bound for the job's."""
        return None if self.card and self.card.shared else self.load

    @property
    def margin(self) -> float:
        return self.card.load_margin if self.card else 0.0

    @property
    def computing(self) -> bool:
        """Whether the job may have work on a GPU, so that its lines may wait for one."""
        return self.tie != "absent" and (self.load is None or self.load > NO_LOAD)


def gpu_use(ticks: Sequence[Tick], runtime: Runtime | None) -> GpuUse:
    pids = {p.pid for tick in ticks for p in tick.processes if p.role != "other"}
    loads: dict[str, list[float]] = defaultdict(list)
    latest: dict[str, Gpu] = {}
    for tick in ticks:
        for gpu in tick.gpus:
            loads[gpu.uuid].extend(gpu.loads)
            latest[gpu.uuid] = gpu
    cards = [_card(gpu, loads[uuid], pids) for uuid, gpu in latest.items()]
    return GpuUse(cards, _tie(cards, runtime), hidden=bool(runtime and runtime.gpus_hidden))


def _card(gpu: Gpu, loads: list[float], pids: set[int]) -> Card:
    ours = [each for each in gpu.processes or () if each.pid in pids]
    memory = [each.memory for each in ours if each.memory is not None]
    spread = statistics.stdev(loads) if len(loads) > 1 else 1.0
    return Card(
        latest=gpu,
        load=statistics.fmean(loads) if loads else None,
        load_margin=2 * spread / math.sqrt(len(loads) or 1),
        own=bool(ours),
        shared=len(ours) < len(gpu.processes or ()),
        job_memory=sum(memory) if memory else None,
    )


def _tie(cards: list[Card], runtime: Runtime | None) -> Tie:
    if any(card.own for card in cards):
        return "listed"
    opened = runtime.gpu_open if runtime else None
    if not cards:
        return "unclear" if opened else "absent"
    if runtime and runtime.gpus_hidden:
        return "absent"
    # In a container NVML may report host PIDs, so a PID that names nobody here may be the job.
    if any(
        card.latest.processes is None or not all(each.visible for each in card.latest.processes)
        for card in cards
    ):
        return "unclear"
    occupied = any(card.latest.processes or (card.load or 0.0) > NO_LOAD for card in cards)
    return "unclear" if occupied and opened is not False else "absent"
