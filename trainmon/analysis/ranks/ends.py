"""How a job of several processes ended, and which of them failed first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from trainmon.analysis.hangs.death import End, end_of
from trainmon.analysis.ranks.team import JudgedRank
from trainmon.schema.round import Round
from trainmon.schema.tick import Tick

_BROUGHT_ABOUT = ("peer_gone", "collective_timeout")
"""By another rank."""
_OF_A_LAUNCHER = ("ChildFailedError", "ProcessExitedException")
"""Any other type is the rank's own, which `mp.spawn` passes on."""
_BETWEEN_LOOKS = 4.0  # Seconds: a node's longest tick, and the round that carries it.


class EndedRank(NamedTuple):
    member: JudgedRank
    time: float

    @property
    def end(self) -> End:
        return self.member.summary.hangs.end or End()


@dataclass(frozen=True)
class JobEnd:
    end: End
    """That of `first`, with what the launcher adds to it."""
    launcher: End
    first: JudgedRank | None = None
    alike: Sequence[int] = ()
    """The ranks that may as well have been the first, with that one. Empty if none is to blame."""

    @property
    def is_sure(self) -> bool:
        return len(self.alike) == 1

    @property
    def as_a_whole(self) -> End:
        """The job's exit status is its launcher's."""
        end = replace(self.end, slurm_state=self.launcher.slurm_state or self.end.slurm_state)
        if self.launcher.outcome is None:
            return end
        kill = self.launcher.oom_kill or self.end.oom_kill
        return replace(end, outcome=self.launcher.outcome, oom_kill=kill)


def end_of_job(ranks: Sequence[EndedRank], round: Round) -> JobEnd:
    """Between equals, the order of `ranks` decides."""
    launcher = _launchers_end(ranks, round)
    if not ranks:
        return JobEnd(launcher, launcher)
    failed = [each for each in ranks if each.end.crashed]
    suspects = _first_by(failed, [_lateness(each) for each in failed])
    if suspects and _failed_by_itself(suspects[0]):
        return _blaming(suspects, suspects[0].end, launcher)
    ends = (*(each.end for each in ranks), launcher)
    if imposed := next((each for each in ends if each.was_imposed), None):
        return JobEnd(imposed, launcher, ranks[0].member)
    if launcher.was_stopped:
        return JobEnd(launcher, launcher, ranks[0].member)
    said = launcher.traceback
    named = [each for each in ranks if said and each.member.rank == said.rank]
    if named and named[0].end.cause != "peer_gone":
        return _blaming(named, _as_its_launcher_saw(named[0].end, launcher), launcher)
    if suspects and suspects[0].end.cause != "peer_gone":
        return _blaming(suspects, suspects[0].end, launcher)
    if launcher.slurm_state == "OUT_OF_MEMORY":
        return JobEnd(launcher, launcher, ranks[0].member)
    return _by_the_earliest(ranks, suspects, launcher)


def _failed_by_itself(rank: EndedRank) -> bool:
    """So that it counts whatever has ended the others since."""
    if rank.end.cause in _BROUGHT_ABOUT or rank.end.was_imposed:
        return False
    return rank.end.traceback is not None or rank.member.presence == "gone"


def _by_the_earliest(
    ranks: Sequence[EndedRank], lost_a_peer: Sequence[EndedRank], launcher: End
) -> JobEnd:
    """No rank shows a failure of its own."""
    earliest = _first_by(ranks, [(each.time,) for each in ranks])
    first = earliest[0]
    # The others lose their connection to a rank that is stopped, and a launcher then fails too.
    stopped = [each for each in earliest if each.end.was_stopped]
    if stopped and not (launcher.traceback and launcher.crashed):
        return _blaming(earliest, stopped[0].end, launcher)
    if not (lost_a_peer or launcher.crashed):
        return _blaming(earliest, first.end, launcher)
    leads = len(earliest) == 1 < len(ranks) and _is_surely_first(first, ranks)
    if leads and first.end.outcome != 0 and not first.end.crashed:
        return _blaming(earliest, replace(first.end, crashed=True, cause=None), launcher)
    if lost_a_peer:
        return JobEnd(lost_a_peer[0].end, launcher, lost_a_peer[0].member)
    return JobEnd(launcher, launcher, first.member)


def _is_surely_first(first: EndedRank, ranks: Sequence[EndedRank]) -> bool:
    """Each node looks at its own times, so between nodes a small lead shows nothing."""
    elsewhere = (each for each in ranks if each.member.node != first.member.node)
    return all(each.time - first.time > _BETWEEN_LOOKS for each in elsewhere)


def _launchers_end(ranks: Sequence[EndedRank], round: Round) -> End:
    """It shares the ranks' log, so its status or its words must show a traceback to be its own."""
    seen = round.exit
    lasts = [each.member.summary.ticks[-1] for each in ranks]
    is_a_rank = any(tick.job == round.job or tick.exit == seen for tick in lasts)
    if seen and ranks and (is_a_rank or not seen.status):
        own = (e for e in seen.tracebacks if e.rank is not None or e.cause == "stop_request")
        seen = msgspec.structs.replace(seen, tracebacks=tuple(own))
    return end_of([Tick(round.time, round.wall_time, round.job, ended=True, exit=seen)]) or End()


def _as_its_launcher_saw(own: End, launcher: End) -> End:
    said = launcher.traceback
    assert said is not None
    own = replace(own, crashed=True, cause=None if own.was_stopped else own.cause)
    if said.rank_signal:
        own = replace(own, outcome=-said.rank_signal)
        return replace(own, cause="host_memory") if own.was_killed_for_memory else own
    if own.traceback or said.type in _OF_A_LAUNCHER:
        return own
    return replace(own, traceback=said, cause=said.cause)


def _lateness(rank: EndedRank) -> tuple[float, ...]:
    traceback = rank.end.traceback
    lost_a_peer, waited = (rank.end.cause == each for each in _BROUGHT_ABOUT)
    return lost_a_peer, waited, traceback is not None and traceback.follows, rank.time


def _first_by(ranks: Sequence[EndedRank], keys: Sequence[tuple[float, ...]]) -> list[EndedRank]:
    least = min(keys, default=None)
    return [each for each, key in zip(ranks, keys, strict=True) if key == least]


def _blaming(ranks: Sequence[EndedRank], end: End, launcher: End) -> JobEnd:
    return JobEnd(end, launcher, ranks[0].member, sorted(each.member.rank for each in ranks))
