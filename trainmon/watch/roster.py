"""Which trainers make up the job, as they come, fall silent, end and are restarted."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from trainmon.analysis.ranks.team import Member, Presence, Team
from trainmon.records.round import Node, Round
from trainmon.records.tick import Tick
from trainmon.watch.window import Window

_TICKS_A_ROUND = 2000
"""How many are judged. In a large job the ranks take turns, the same ones on every replay."""
_TOGETHER = 5.0
_ONE_RESTART = 20.0


@dataclass(eq=False)
class Seat:
    node: str
    window: Window
    rank: int = 0
    ended: float | None = None
    judged: float = -math.inf
    member: Member | None = None
    ahead: float = math.inf
    """By how much our clock is ahead of its own."""

    @property
    def latest(self) -> Tick:
        return self.window.ticks[-1]


class Roster:
    def __init__(self, new_window: Callable[[], Window]) -> None:
        self.nodes: tuple[Node, ...] = ()
        self.seats: list[Seat] = []
        """In order of rank."""
        self.strangers: set[str] = set()
        """Nodes whose ranks repeat those of another, and so are some other job's."""
        self.restarts: int = 0
        self.restarted = -math.inf
        self._new_window = new_window
        self._by_process: dict[tuple[str, int], Seat] = {}
        self._time = -math.inf

    def add(self, round: Round) -> None:
        self.nodes, self._time = round.nodes, round.time
        changed = False
        for node in round.nodes:
            for tick in node.ticks:
                changed |= self._take(node.name, tick)
        if changed:
            self._number()

    def team(self, first: Seat | None, everyone: bool) -> Team:
        """Judges `first`, and then those that have gone longest without."""
        room = math.inf if everyone else _TICKS_A_ROUND
        for seat in sorted(self.seats, key=lambda each: (each is not first, each.judged)):
            fresh = seat.member is not None and seat.member.summary.ticks[-1] is seat.latest
            if room > 0 and not fresh:
                summary, (verdict, sentence, findings, _) = seat.window.judge()
                seat.member = Member(
                    seat.rank, seat.node, "live", summary, verdict, sentence, findings
                )
                seat.judged, room = self._time, room - len(summary.ticks)
        reporting = {node.name for node in self.nodes if node.state in ("live", "ended")}
        # With nothing newer to come, what the nodes did send is all there is to judge.
        reporting = reporting or {seat.node for seat in self.seats if everyone}
        last_end = max((math.inf if s.ended is None else s.ended for s in self.seats), default=0.0)
        members = []
        for seat in self.seats:
            presence: Presence = "live" if seat.node in reporting else "silent"
            if seat.ended is not None:
                presence = "gone" if last_end - seat.ended > _TOGETHER else "live"
            if seat.member and (seat.member.rank, seat.member.presence) != (seat.rank, presence):
                seat.member = replace(seat.member, rank=seat.rank, presence=presence)
            members += [seat.member] if seat.member else []
        return Team(members, len(self.nodes) - len(reporting), len(self.seats) - len(members))

    def _take(self, node: str, tick: Tick) -> bool:
        """Whether the ranks must be numbered anew."""
        seat = self._by_process.get((node, tick.job.pid))
        if seat and seat.ended is None:
            changed = seat.latest.rank != tick.rank
            if tick.time <= seat.latest.time:
                return False
        else:
            self._make_room(node, tick)
            seat = self._by_process[node, tick.job.pid] = Seat(node, self._new_window())
            changed = True
        seat.window.add(tick)
        seat.ahead = min(seat.ahead, self._time - tick.time)
        seat.ended = self._time if tick.ended else None
        return changed

    def _make_room(self, node: str, tick: Tick) -> None:
        """A new process replaces the ranks that ended, and whatever was taken for the trainer."""
        seats = self._by_process
        ended = [key for key, seat in seats.items() if seat.ended is not None]
        unranked = [key for key, seat in seats.items() if key[0] == node and not seat.latest.rank]
        if any(seats[key].latest.rank for key in ended):
            self.restarts += self._time - self.restarted > _ONE_RESTART
            self.restarted = self._time
        for key in {*ended, *unranked}:
            del seats[key]

    def _number(self) -> None:
        order = {node.name: index for index, node in enumerate(self.nodes)}
        seats = sorted(self._by_process.values(), key=lambda seat: order.get(seat.node, 0))
        counts = Counter(seat.node for seat in seats)
        before = {
            name: sum(counts[n] for n in order if order[n] < at) for name, at in order.items()
        }
        local = {seat: _number_on_its_node(seat.latest) for seat in seats}
        repeated = len(set(local.values())) < len(local)
        holders: dict[int, str] = {}
        self.strangers = set()
        for seat in seats:
            guessed = seat.latest.rank is None or seat.latest.rank.guessed
            seat.rank = local[seat] + (before.get(seat.node, 0) if guessed and repeated else 0)
            if holders.setdefault(seat.rank, seat.node) != seat.node:
                self.strangers.add(seat.node)
        self.seats = sorted(
            (s for s in seats if s.node not in self.strangers), key=lambda s: s.rank
        )


def _number_on_its_node(tick: Tick) -> int:
    if tick.rank:
        return tick.rank.number
    return (tick.trainer and tick.trainer.rank) or 0
