"""Gives each process of a job its rank."""

from collections.abc import Sequence

from trainmon.probes.linux.target import Target
from trainmon.probes.ranks.candidate import Candidate, Numbers
from trainmon.schema.tick import Rank

_THIS_HOST = ("localhost", "127.", "::1")


def numbered(members: Sequence[Candidate]) -> dict[Target, Rank]:
    """By the first set of variables that tells them apart, or else by their order of start."""
    members = sorted(members, key=lambda each: (each.target.started, each.pid))
    if not any(each.inherits for each in members):
        for scheme in zip(*(each.schemes() for each in members), strict=True):
            if _distinct([rank for rank, *_ in scheme]):
                return {m.target: _declared(m, n) for m, n in zip(members, scheme, strict=True)}
    if ranks := _by_local_rank(members):
        return ranks
    told = [each.rank_argument for each in members]
    numbers = [number or 0 for number in told] if _distinct(told) else range(len(members))
    return {m.target: Rank(n, guessed=True) for m, n in zip(members, numbers, strict=True)}


def _distinct(numbers: Sequence[int | None]) -> bool:
    return None not in numbers and len(set(numbers)) == len(numbers)


def _declared(member: Candidate, numbers: Numbers) -> Rank:
    rank, world, local, here = numbers
    assert rank is not None
    if local is not None and here is not None:
        return Rank(rank, world, here=(rank - local, rank - local + here))
    return Rank(rank, world, here=(0, world) if world and _meets_here(member) else None)


def _by_local_rank(members: Sequence[Candidate]) -> dict[Target, Rank] | None:
    """Lightning starts the others from its first rank, which sets its own variables too late."""
    told = [each for each in members if each.declared and each.number("LOCAL_RANK") is not None]
    local = [each.number("LOCAL_RANK") or 0 for each in members]
    if not told or not _distinct(local):
        return None
    world = told[0].number("WORLD_SIZE")
    first = (told[0].number("NODE_RANK") or 0) * (max(local) + 1)
    here = (0, world) if world and _meets_here(told[0]) else None
    return {m.target: Rank(first + n, world, here) for m, n in zip(members, local, strict=True)}


def _meets_here(member: Candidate) -> bool:
    return member.variables.get("MASTER_ADDR", "").startswith(_THIS_HOST)
