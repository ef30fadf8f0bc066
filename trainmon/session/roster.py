"""Which trainers make up the job, as they come, fall silent, end and are restarted."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from trainmon.analysis.ranks.team import JudgedRank, Presence, Ranks
from trainmon.schema.round import Node, Round
from trainmon.schema.tick import Tick
from trainmon.session.window import TickWindow

_TICKS_A_ROUND, _ONCE_ALL_ARE_KNOWN = 2000, 1000
"""How many are judged. In a large job the ranks take turns, the same ones on every replay."""
_TOGETHER = 5.0
_ONE_RESTART = 20.0


@dataclass(eq=False)
class WatchedRank:
    node: str
    window: TickWindow
    rank: int = 0
    ended: float | None = None
    judged: float = -math.inf
    member: JudgedRank | None = None
    ahead: float = math.inf
    """By how much our clock is ahead of its own."""

    @property
    def latest(self) -> Tick:
        return self.window.ticks[-1]


class Roster:
    def __init__(self, new_window: Callable[[], TickWindow], is_live: bool) -> None:
        self.nodes: tuple[Node, ...] = ()
        self.ranks: list[WatchedRank] = []
        """In order of rank."""
        self.strangers: set[str] = set()
        """Nodes whose ranks repeat those of another, and so are some other job's."""
        self.restarts: int = 0
        self.restarted = -math.inf
        self._new_window, self._is_live = new_window, is_live
        self._by_process: dict[tuple[str, int], WatchedRank] = {}
        self._time = -math.inf

    def add(self, round: Round) -> None:
        if not round.nodes:  # A Slurm job waits. A report on the past keeps the ranks it had.
            if self._is_live:
                self.nodes, self.ranks, self._by_process = (), [], {}
            return
        before = {node.name: node.reconnections for node in self.nodes}
        self.nodes, self._time = round.nodes, round.time
        changed = False
        for node in round.nodes:
            if self._is_live and node.reconnections != before.get(node.name, node.reconnections):
                # A live view is about now, and what came before the gap may be hours old.
                self._by_process = {k: w for k, w in self._by_process.items() if k[0] != node.name}
                changed = True
            for tick in node.ticks:
                changed |= self._take(node.name, tick)
            for watched in self._by_process.values() if node.job_gone else ():
                if watched.node == node.name and watched.ended is None:
                    watched.ended = round.time
        if changed:
            self._number()

    def team(self, first: WatchedRank | None, everyone: bool) -> Ranks:
        """Judges `first`, and then those that have gone longest without."""
        known = all(each.member and each.member.verdict != "unknown" for each in self.ranks)
        room = math.inf if everyone else _ONCE_ALL_ARE_KNOWN if known else _TICKS_A_ROUND
        for watched in sorted(self.ranks, key=lambda each: (each is not first, each.judged)):
            fresh = (
                watched.member is not None and watched.member.summary.ticks[-1] is watched.latest
            )
            if room > 0 and not fresh:
                summary, own = watched.window.judge()
                own = own.until_then or own  # The end of one rank is not yet that of the job.
                losses = [loss for kind in own.kinds for loss in own.losses if loss.kind == kind]
                said = own.verdict, own.summary, losses, own.needs_longer
                watched.member = JudgedRank(watched.rank, watched.node, "live", summary, *said)
                watched.judged, room = self._time, room - len(summary.ticks)
        reporting = {node.name for node in self.nodes if node.state in ("live", "ended")}
        # With nothing newer to come, what the nodes did send is all there is to judge.
        reporting = reporting or {watched.node for watched in self.ranks if everyone}
        last_end = max((math.inf if s.ended is None else s.ended for s in self.ranks), default=0.0)
        members = []
        for watched in self.ranks:
            presence: Presence = "live" if watched.node in reporting else "silent"
            if watched.ended is not None:
                presence = "gone" if last_end - watched.ended > _TOGETHER else "live"
            if watched.member and (watched.member.rank, watched.member.presence) != (
                watched.rank,
                presence,
            ):
                watched.member = replace(watched.member, rank=watched.rank, presence=presence)
            members += [watched.member] if watched.member else []
        return Ranks(members, len(self.nodes) - len(reporting), len(self.ranks) - len(members))

    def _take(self, node: str, tick: Tick) -> bool:
        """Whether the ranks must be numbered anew."""
        watched = self._by_process.get((node, tick.job.pid))
        if watched and watched.ended is None:
            changed = watched.latest.rank != tick.rank
            if tick.time <= watched.latest.time:
                return False
        else:
            self._make_room(node, tick)
            watched = self._by_process[node, tick.job.pid] = WatchedRank(node, self._new_window())
            changed = True
        watched.window.add(tick)
        watched.ahead = min(watched.ahead, self._time - tick.time)
        watched.ended = self._time if tick.ended else None
        return changed

    def _make_room(self, node: str, tick: Tick) -> None:
        """A new process replaces the ranks that ended, and whatever was taken for the trainer."""
        ranks = self._by_process
        ended = [key for key, watched in ranks.items() if watched.ended is not None]
        unranked = [
            key for key, watched in ranks.items() if key[0] == node and not watched.latest.rank
        ]
        if any(ranks[key].latest.rank for key in ended):
            self.restarts += self._time - self.restarted > _ONE_RESTART
            self.restarted = self._time
        for key in {*ended, *unranked}:
            del ranks[key]

    def _number(self) -> None:
        order = {node.name: index for index, node in enumerate(self.nodes)}
        ranks = sorted(self._by_process.values(), key=lambda watched: order.get(watched.node, 0))
        counts = Counter(watched.node for watched in ranks)
        before = {
            name: sum(counts[n] for n in order if order[n] < at) for name, at in order.items()
        }
        local = {each: each.latest.rank_of(each.latest.trainer) or 0 for each in ranks}
        repeated = len(set(local.values())) < len(local)
        holders: dict[int, str] = {}
        self.strangers = set()
        for watched in ranks:
            guessed = watched.latest.rank is None or watched.latest.rank.guessed
            watched.rank = local[watched] + (
                before.get(watched.node, 0) if guessed and repeated else 0
            )
            if holders.setdefault(watched.rank, watched.node) != watched.node:
                self.strangers.add(watched.node)
        self.ranks = sorted(
            (s for s in ranks if s.node not in self.strangers), key=lambda s: s.rank
        )
