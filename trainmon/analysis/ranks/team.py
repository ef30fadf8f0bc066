"""Everything that the rules may know of a job's ranks, each summed up on its own host's clock."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from trainmon.analysis.gpu.effort import effort_of, real_work
from trainmon.analysis.gpu.topology import link_rows
from trainmon.analysis.summary import Summary
from trainmon.schema.gpu_rows import GpuLinkRow
from trainmon.schema.report import Finding, Verdict
from trainmon.schema.tick import Rank

Presence = Literal["live", "silent", "gone"]
"""A silent rank's node has stopped reporting. One that is gone ended well before the rest."""

_MOST_RANKS = 1 << 17
_FILLED, _LITTLE = 0.85, 0.45
_POWER_ERROR = 0.1
"""Like cards under like work differ by this much."""


@dataclass(frozen=True, eq=False)
class JudgedRank:
    """One rank, with what the rules for a single trainer say of it."""

    rank: int
    node: str
    presence: Presence
    summary: Summary
    verdict: Verdict
    sentence: str
    findings: list[Finding]
    needs_longer: bool = False

    @property
    def declared(self) -> Rank | None:
        return self.summary.ticks[-1].rank

    @cached_property
    def load(self) -> float | None:
        return self.summary.gpu.own_load if self.summary.gpu.computing else None

    @cached_property
    def work(self) -> float | None:
        """The part of its GPU's load that is more than spinning."""
        card = self.summary.gpu.card
        effort = effort_of(card) if card and not card.shared else None
        return None if effort is None or self.load is None else min(self.load, effort)

    @property
    def does_little(self) -> bool:
        return self.work is not None and self.work < _LITTLE and (self.load or 0.0) >= _FILLED

    @cached_property
    def links(self) -> list[GpuLinkRow]:
        """Between the cards of the ranks on its host."""
        gpu, last = self.summary.gpu, self.summary.living[-1]
        pids = {last.job.pid, *(last.peers.pids if last.peers else ())}
        used = [c for c in gpu.cards if any(each.pid in pids for each in c.latest.processes or ())]
        return link_rows(gpu, used)

    @cached_property
    def spinning(self) -> float:
        """What its card shows by itself. Spinning fills a card, and makes the host wait."""
        card, wait = self.summary.gpu.card, self.summary.host_wait
        if card is None or wait is None or self.load is None or self.load < _FILLED:
            return 0.0
        return max(0.0, min(self.load - real_work(card, self.links), sum(wait.lands.values())))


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
    def waiting(self) -> dict[JudgedRank, Waited]:
        """NCCL spins on the GPU, so there a wait shows only against the other ranks' cards."""
        waits = {each: wait for each in self.live if (wait := each.summary.host_wait)}
        loads = (m.load + w.share for m, w in waits.items() if m.load is not None)
        least_load = min(loads, default=0.0)
        most_work = max((each.work or 0.0 for each in waits), default=0.0)
        waiting = {}
        for member, wait in waits.items():
            gpu, spin = member.summary.gpu, Waited(0.0, 0.0)
            if member.load is not None:
                spin = Waited(max(0.0, member.load - least_load), gpu.margin)
                if member.work is not None and most_work - member.work > spin.share + _POWER_ERROR:
                    spin = Waited(most_work - member.work, _POWER_ERROR)
                spin = max(spin, Waited(member.spinning, _POWER_ERROR * bool(member.spinning)))
            if member.load is not None or not gpu.computing:
                margin = max(spin.margin, wait.margin if wait.share else 0.0)
                waiting[member] = Waited(min(1.0, wait.share + spin.share), margin)
        return waiting


def ranks_of(members: Iterable[JudgedRank]) -> list[int]:
    return sorted(each.rank for each in members)
