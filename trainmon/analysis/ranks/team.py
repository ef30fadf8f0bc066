"""Everything that the rules may know of a job's ranks, each summed up on its own host's clock."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from trainmon.analysis.gpu import effort as efforts
from trainmon.analysis.gpu.effort import FILLED, Effort
from trainmon.analysis.gpu.pcie import filled_by_peers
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
ROUGHLY = 0.1  # The margin of a wait that is inferred from effort, and not sampled.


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
        card = self.summary.gpu.card
        return bool(card and self._may_spin and efforts.does_little(card))

    @property
    def _may_spin(self) -> bool:
        """Spinning fills a card."""
        return self.effort is not None and (self.load or 0.0) >= FILLED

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

    def spinning(self, tcp: OverSockets | None) -> float:
        """What its card shows, without the other ranks' cards. `tcp` is that of any rank."""
        card, wait = self.summary.gpu.card, self.summary.host_wait
        if not (card and wait and self._may_spin):
            return 0.0
        full = max(filled_by_peers(card, self.summary.gpu_time.link), tcp.backed_up if tcp else 0.0)
        spins = efforts.spinning(card, self._in_collectives, full, self.links)
        return min(spins, sum(wait.lands.values()))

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
    def over_tcp(self) -> OverSockets | None:
        """Of one that sends by TCP beside RDMA ports. A ring leaves its host through one rank."""
        return next((each.sockets for each in self.live if each.sockets), None)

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
                if (alone := member.spinning(self.over_tcp)) > spin.share:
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
