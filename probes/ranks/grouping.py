"""Sorts processes into training jobs."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import WORKER_NAME, Target
from trainmon.probes.ranks.candidate import Candidate, runs_torch
from trainmon.probes.ranks.connections import connected
from trainmon.probes.ranks.numbering import numbered
from trainmon.schema.tick import Rank

_Pair = tuple[Candidate, Candidate]


@dataclass(frozen=True)
class FoundJob:
    trainers: dict[Target, Rank | None]
    """Those on this host. A job of one process has no rank."""
    launchers: tuple[Target, ...] = ()
    """Those known to start new ranks when the old ones fail."""

    @property
    def head(self) -> Target:
        return next(iter((*self.launchers, *self.trainers)))

    @property
    def ranked(self) -> bool:
        return any(self.trainers.values())

    @property
    def complete(self) -> bool:
        return any(rank and rank.world == len(self.trainers) for rank in self.trainers.values())


def jobs_among(
    pids: Iterable[int], parents: dict[int, int], on_gpus: Collection[int] = ()
) -> list[FoundJob]:
    """One of `on_gpus` counts even if we may not see whether it has loaded torch."""
    candidates = _candidates(pids, parents, on_gpus)
    able = [each for each in candidates if not each.launches]
    groups = _merged([*_by_variables(able), *_by_threads(able), *_by_connections(able)])
    # A pod's variables for its node make whatever starts the ranks there look like one.
    starters = {above for group in groups for each in group for above in _ancestors(each)}
    groups = [g for g in groups if any(each.joined or each not in starters for each in g)]
    jobs = [FoundJob({**numbered(group)}, _launchers(group)) for group in groups]
    ranks = {each for group in groups for each in group}
    taken = ranks | {above for each in ranks for above in _ancestors(each)}
    # A sweep or a notebook may have loaded torch, and leave the GPUs to the jobs that it starts.
    started = [each for each in able if each not in taken and _is_first_on_a_gpu(each, on_gpus)]
    taken |= {above for each in started for above in _ancestors(each)}
    alone = (e for e in able if e in started or not (e in taken or _is_a_helper(e)))
    return jobs + [FoundJob({each.target: None}, _launchers([each])) for each in alone]


def _candidates(
    pids: Iterable[int], parents: dict[int, int], on_gpus: Collection[int]
) -> list[Candidate]:
    found: dict[int, Candidate] = {}
    stats = {pid: procfs.stat(pid) for pid in pids}
    loading = {stat.parent for stat in stats.values() if stat and stat.name == WORKER_NAME}
    for pid, stat in stats.items():
        if stat and not stat.dead and stat.name != WORKER_NAME:
            if (torch := runs_torch(Target(pid, stat.started))) is False:
                continue
            each = Candidate(pid, stat)
            # Of another user's process only the names of the threads can be read.
            if torch or pid in on_gpus or pid in loading or each.joined:
                found[pid] = each
    for each in found.values():
        above, seen = each.parent, {each.pid}
        while above and above not in found and above not in seen:
            seen.add(above)
            above = parents.get(above, 0)
        each.above = None if above in seen else found.get(above)
    return list(found.values())


def _ancestors(candidate: Candidate) -> Iterator[Candidate]:
    while candidate.above:
        candidate = candidate.above
        yield candidate


def _is_first_on_a_gpu(candidate: Candidate, on_gpus: Collection[int]) -> bool:
    return candidate.pid in on_gpus and not any(e.pid in on_gpus for e in _ancestors(candidate))


def _is_a_helper(candidate: Candidate) -> bool:
    """A trainer's children that load torch are its workers, compilers and the like."""
    return not all(each.launches for each in _ancestors(candidate))


def _launchers(group: list[Candidate]) -> tuple[Target, ...]:
    return tuple({each.above.target: None for each in group if each.above and each.above.launches})


def _chained(keyed: Iterable[tuple[Hashable, Candidate]]) -> Iterator[_Pair]:
    groups: dict[Hashable, list[Candidate]] = defaultdict(list)
    for key, each in keyed:
        groups[key].append(each)
    for group in groups.values():
        yield from pairwise([group[0], *group])


def _by_variables(able: list[Candidate]) -> Iterator[_Pair]:
    declared = [each for each in able if each.declared]
    names = [(each.meeting, each.number("RANK"), each.number("LOCAL_RANK")) for each in declared]
    # Jobs that meet through a file may all have been left with the default address.
    doubled = {name[0] for name in names if names.count(name) > 1}
    yield from _chained(
        ((meeting, meeting in doubled and each.parent), each)
        for (meeting, *_), each in zip(names, declared, strict=True)
    )
    for each in declared:
        first = each.above
        if first and not first.launches and _is_started_by_a_rank(each, first):
            yield first, each


def _is_started_by_a_rank(child: Candidate, parent: Candidate) -> bool:
    if child.number("RANK") == parent.number("RANK"):
        return child.number("LOCAL_RANK") == 1
    return parent.joined and not parent.declared and child.number("RANK") == 1


def _by_threads(able: list[Candidate]) -> Iterator[_Pair]:
    """The tasks of a step may be unrelated runs, unless they have joined a process group."""
    joined = (each for each in able if not each.declared and each.joined)
    return _chained((each.step or _parent_if_closed(each) or each, each) for each in joined)


def _parent_if_closed(candidate: Candidate) -> int | None:
    """Another user's process shows neither its variables nor its connections."""
    return None if procfs.link(f"/proc/{candidate.pid}/ns/net") else candidate.parent


def _by_connections(able: list[Candidate]) -> Iterator[_Pair]:
    """For ranks that learn their number from an argument, as under `mp.spawn`."""
    by_pid = {each.pid: each for each in able if not each.declared}
    for pids in connected(by_pid) if len(by_pid) > 1 else ():
        one, other = map(by_pid.__getitem__, pids)
        # A trainer may also talk to a model server, or to its own parent.
        if (one.joined and other.joined) or (one.parent == other.parent and one.above):
            yield one, other


def _merged(pairs: Iterable[_Pair]) -> list[list[Candidate]]:
    groups: dict[Candidate, dict[Candidate, None]] = {}
    for one, other in pairs:
        both = groups.get(one, {one: None}) | groups.get(other, {other: None})
        groups |= dict.fromkeys(both, both)
    return [list(group) for group in {id(each): each for each in groups.values()}.values()]
