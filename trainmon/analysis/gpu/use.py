"""The job's GPUs, and how busy they are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from trainmon.analysis.gpu.card import Card
from trainmon.analysis.gpu.matching import (
    NO_LOAD,
    GpuMatch,
    is_on_cpu,
    match_of,
    without_stray_contexts,
)
from trainmon.analysis.stacks import patterns
from trainmon.schema.gpu import Gpu, GpuLink
from trainmon.schema.tick import Runtime, Tick

_MORE_THAN_ALL_THE_TIME = 1.15  # Queued kernels run on for a little while the trainer waits.


@dataclass(frozen=True)
class GpuUse:
    cards: list[Card]
    match: GpuMatch
    hidden: bool
    links: Sequence[GpuLink]
    in_turns: bool
    """The job's GPUs may work one after another, as the parts of a split model do."""
    with_peers: bool = False
    """Its cards exchange tensors with other cards."""

    @cached_property
    def own(self) -> list[Card]:
        return [card for card in self.cards if card.own]

    @property
    def active(self) -> list[Card]:
        return [card for card in self.own if (card.load or 0.0) > NO_LOAD]

    @cached_property
    def card(self) -> Card | None:
        """The job's busiest GPU. A stray context on another card says nothing of its speed."""
        known = [card for card in self.own if card.load is not None]
        return max(known, key=lambda card: card.load or 0.0, default=None)

    @cached_property
    def fullest(self) -> Card | None:
        sized = [card for card in self.own if card.latest.memory_total]
        return min(sized, key=_free_memory, default=None)

    @property
    def name(self) -> str:
        """Of whatever `idle` is about, to begin a sentence."""
        return "Every GPU of the job" if self.in_turns or not self.card else self.card.name

    @property
    def load(self) -> float | None:
        if self.in_turns:
            return min(1.0, sum(card.load or 0.0 for card in self.active))
        return self.card.load if self.card else None

    @property
    def idle(self) -> float | None:
        return None if self.load is None else 1 - self.load

    @property
    def own_load(self) -> float | None:
        return self.card.job_load if self.card else None

    @property
    def margin(self) -> float:
        return self.card.load_margin if self.card else 0.0

    @property
    def computing(self) -> bool:
        """Whether the job may have work on a GPU, so that its lines may wait for one."""
        return self.match != "absent" and (self.load is None or self.load > NO_LOAD)


def gpu_use(ticks: Sequence[Tick], runtime: Runtime | None) -> GpuUse:
    pids = {p.pid for tick in ticks for p in tick.processes if p.role != "other"}
    times: dict[str, list[float]] = defaultdict(list)
    readings: dict[str, list[Gpu]] = defaultdict(list)
    for tick in ticks:
        for gpu in tick.gpus:
            times[gpu.uuid].append(tick.time)
            readings[gpu.uuid].append(gpu)
    all_read = not any(each.source == "gpu" for each in ticks[-1].missing)
    model = next((tick.model for tick in reversed(ticks) if tick.model), None)
    latest = [each[-1] for each in readings.values()]
    match, own = match_of(latest, pids, runtime, model, all_read)
    if peers := next((tick.peers for tick in reversed(ticks) if tick.peers), None):
        own = without_stray_contexts(own, pids, peers.pids)
    known = pids if match == "listed" else None
    cards = [Card(times[uuid], seen, seen[-1] in own, known) for uuid, seen in readings.items()]
    cards = [_checked(card, ticks) if card.own else card for card in cards]
    if own and is_on_cpu(model) and all(_only_holds_a_context(c) for c in cards if c.own):
        match, cards = "absent", [replace(card, own=False) for card in cards]
    several = sum(card.own and (card.load or 0.0) > NO_LOAD for card in cards) > 1
    return GpuUse(
        cards,
        match,
        hidden=bool(runtime and runtime.gpus_hidden),
        links=next((tick.gpu_links for tick in reversed(ticks) if tick.gpu_links), ()),
        in_turns=several and not _replicates(ticks),
        with_peers=several or ticks[-1].rank is not None,
    )


def _checked(card: Card, ticks: Sequence[Tick]) -> Card:
    """A job that keeps its GPU busy seldom waits for a batch. The load may be another's."""
    if card.accounted_for or not card.load:
        return card
    seconds: dict[int, float] = defaultdict(float)
    waiting: dict[int, float] = defaultdict(float)
    for track in (each for tick in ticks for each in tick.tracks if each.pid == tick.job.pid):
        seconds[track.thread] += track.seconds
        waiting[track.thread] += sum(
            time for stack, time in track.totals if patterns.AWAIT_WORKERS.found_in(stack)
        )
    share = max((waiting[each] / seconds[each] for each in seconds if seconds[each]), default=0.0)
    return replace(card, doubted=True) if share + card.load > _MORE_THAN_ALL_THE_TIME else card


def _only_holds_a_context(card: Card) -> bool:
    """On a card that another job keeps busy."""
    return (card.load or 0.0) > NO_LOAD and card.job_load is not None and card.job_load <= NO_LOAD


def _free_memory(card: Card) -> int:
    return (card.latest.memory_total or 0) - (card.latest.memory_used or 0)


def _replicates(ticks: Sequence[Tick]) -> bool:
    tracks = (track for tick in ticks for track in tick.tracks)
    return any(patterns.REPLICATION.found_in(stack) for each in tracks for stack in each.stacks)
