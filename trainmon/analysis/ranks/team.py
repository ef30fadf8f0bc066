"""Everything that the rules may know of a job's ranks, each summed up on its own host's clock."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from trainmon.analysis.gpu import effort as efforts
from trainmon.analysis.gpu.effort import FILLED, Effort
from trainmon.analysis.gpu.topology import link_rows
from trainmon.analysis.ranks.fabric import OverSockets, over_sockets
from trainmon.analysis.ranks.waiting import in_collective
from trainmon.analysis.summary import Summary
from trainmon.schema.gpu_rows import GpuLinkRow
from trainmon.schema.loss import Loss
from trainmon.schema.report import Finding, Verdict
from trainmon.schema.tick import Rank

Presence = Literal["live", "silent", "gone"]
"""A silent rank's node has stopped reporting. One that is gone ended well before the rest."""

_MOST_RANKS = 1 << 17  # A job's variables may claim any size, which must not fill our memory.
_LITTLE_BY_ACTIVITY = 0.6  # Of the usual effort. Below it, much of the load may be spinning.
_LITTLE_BY_POWER = 0.45  # Lower, since real work differs more in power than in activity.
_NEXT_TO_NOTHING = 0.1  # Of the usual effort. It guards small models from being taken for spins.
ROUGHLY = 0.1  # The margin of a wait that is inferred from effort, and not sampled.
_NVLINK_RATE = 100e9  # Bytes a second, about the least that a large collective reaches.
_PART_OF_PCIE = 0.5  # Likewise, of that link's speed.
_MUCH_TRAFFIC = 0.25  # Of the time. An exchange that backward hides takes less.


@dataclass(frozen=True, eq=False)
class JudgedRank:
    """One rank, with what the rules for a single trainer say of it."""

    rank: int
    node: str
    presence: Presence
    summary: Summary
    verdict: Verdict
    sentence: str
    losses: list[Loss]
    """Those that are findings, in their order."""
    needs_longer: bool = False

    @property
    def findings(self) -> list[Finding]:
        return [each.finding for each in self.losses]

    @property
    def declared(self) -> Rank | None:
        return self.summary.ticks[-1].rank

    @cached_property
    def load(self) -> float | None:
        return self.summary.gpu.own_load if self.summary.gpu.computing else None

    @cached_property
    def effort(self) -> Effort | None:
        card = self.summary.gpu.card
        known = card is not None and not card.shared and self.load is not None
        return efforts.effort_of(card) if card and known else None

    @property
    def does_little(self) -> bool:
        if self.effort is None or (self.load or 0.0) < FILLED:
            return False
        little = _LITTLE_BY_ACTIVITY if self.effort.by_activity else _LITTLE_BY_POWER
        return self.effort.usual_work < little

    @cached_property
    def sockets(self) -> OverSockets | None:
        return over_sockets(self.summary)

    @cached_property
    def links(self) -> list[GpuLinkRow]:
        """Between the cards of the ranks on its host."""
        gpu, last = self.summary.gpu, self.summary.living[-1]
        pids = {last.job.pid, *(last.peers.pids if last.peers else ())}
        used = [c for c in gpu.cards if any(each.pid in pids for each in c.latest.processes or ())]
        return link_rows(gpu, used)

    def spinning(self, over_tcp: bool) -> float:
        """What its card shows by itself. Spinning fills a card, and makes the host wait.

        A small model takes as little effort, so something else must show an exchange that long.
        """
        card, wait, load = self.summary.gpu.card, self.summary.host_wait, self.load
        if not (card and wait and load and self.effort) or load < FILLED:
            return 0.0
        slow = over_tcp or efforts.are_slow(self.links)
        lost = load - efforts.real_work(card, slow or self.on_the_links >= _MUCH_TRAFFIC)
        if not slow and self.effort.usual_work > _NEXT_TO_NOTHING * load:
            shown = max(self.on_the_links, self._in_collectives, efforts.seen_spinning(card))
            lost = min(lost, shown)
        return min(lost, sum(wait.lands.values()))

    @cached_property
    def on_the_links(self) -> float:
        """The most of the time that its traffic with other cards can take."""
        card, link = self.summary.gpu.card, self.summary.gpu_time.link
        by_nvlink = (card and card.rate(lambda gpu: gpu.nvlink_sent)) or 0.0
        return min(1.0, by_nvlink / _NVLINK_RATE + (link.exchanging if link else 0) / _PART_OF_PCIE)

    @cached_property
    def _in_collectives(self) -> float:
        trainer = self.summary.trainer
        shares = trainer.shares.items() if trainer else ()
        return sum(share for stack, share in shares if trainer and in_collective(stack, trainer))


class Waited(NamedTuple):
    share: float
    margin: float


@dataclass(frozen=True)
class Ranks:
    members: list[JudgedRank]
    """In order of rank."""
    nodes_lacking: int = 0
    """Those that were asked for, and do not report."""
    unjudged: int = 0
    """Ranks whose first turn has not come yet."""

    @cached_property
    def live(self) -> list[JudgedRank]:
        return [each for each in self.members if each.presence == "live"]

    @cached_property
    def world(self) -> int | None:
        sizes = (each.declared.world for each in self.members if each.declared)
        return max(filter(None, sizes), default=None)

    @cached_property
    def gone(self) -> list[int]:
        """Those that ended, and those that a watched host should hold but does not."""
        ranges = {each.declared.here for each in self.live if each.declared}
        expected = {rank for here in ranges if here for rank in range(*here)[:_MOST_RANKS]}
        absent = set() if self.unjudged else expected - {each.rank for each in self.members}
        return sorted(absent | {each.rank for each in self.members if each.presence == "gone"})

    @cached_property
    def unseen(self) -> list[int]:
        """Those on hosts that are not watched, or that have fallen silent."""
        silent = {each.rank for each in self.members if each.presence == "silent"}
        everyone = {*range(min(self.world or 0, _MOST_RANKS)), *silent}
        return sorted(everyone - {each.rank for each in self.live} - set(self.gone))

    @property
    def partial(self) -> bool:
        if self.world is None:
            return bool(self.unseen or self.nodes_lacking or self.unjudged) or len(self.members) < 2
        return bool(self.unseen)

    @cached_property
    def over_tcp(self) -> JudgedRank | None:
        """One that sends by TCP beside RDMA ports. A ring leaves its host through one rank."""
        return next((each for each in self.live if each.sockets), None)

    @cached_property
    def waiting(self) -> dict[JudgedRank, Waited]:
        """NCCL spins on the GPU, so there a wait shows only against the other ranks' cards."""
        waits = {each: wait for each in self.live if (wait := each.summary.host_wait)}
        loads = (m.load + w.share for m, w in waits.items() if m.load is not None)
        least_load = min(loads, default=0.0)
        waiting = {}
        for member, wait in waits.items():
            gpu, spin = member.summary.gpu, Waited(0.0, 0.0)
            if member.load is not None:
                spin = Waited(max(0.0, member.load - least_load), gpu.margin)
                by_effort = self._behind_the_busiest(member)
                spin = by_effort if by_effort.share - by_effort.margin > spin.share else spin
                if (alone := member.spinning(self.over_tcp is not None)) > spin.share:
                    spin = Waited(alone, ROUGHLY)
            if member.load is not None or not gpu.computing:
                share = min(1.0, wait.share + spin.share)
                # A window of a step or two holds more of some parts of a step than of others.
                cut_off = share * (1 - share) / max(1.0, member.summary.pace.seen)
                margin = max(spin.margin, wait.margin if wait.share else 0.0, cut_off)
                waiting[member] = Waited(share, margin)
        return waiting

    def _behind_the_busiest(self, member: JudgedRank) -> Waited:
        busiest = self._busiest.get(_like(member))
        if not (member.effort and busiest and busiest.effort and busiest.load):
            return Waited(0.0, 0.0)
        part, margin = efforts.shortfall(member.effort, busiest.effort)
        return Waited(part * busiest.load, margin * busiest.load)

    @cached_property
    def _busiest(self) -> dict[tuple[object, ...], JudgedRank]:
        known = [(each.effort.beyond_spin, each) for each in self.live if each.effort]
        return {_like(each): each for _, each in sorted(known, key=lambda pair: pair[0])}


def _like(member: JudgedRank) -> tuple[object, ...]:
    """Efforts can be compared only between cards of one model, read in one way."""
    card, effort = member.summary.gpu.card, member.effort
    if card is None or effort is None:
        return ()
    return card.latest.name, card.latest.power_limit, effort.by_activity


def ranks_of(members: Iterable[JudgedRank]) -> list[int]:
    return sorted(each.rank for each in members)
