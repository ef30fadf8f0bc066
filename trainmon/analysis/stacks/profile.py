"""Turns samples into shares of wall time."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from trainmon.analysis.stacks.code import Code, callee, depth_of, function_name
from trainmon.origin import origin_of
from trainmon.schema.report import Location
from trainmon.schema.samples import TORN, Frame, GilHolder, GilProfile, Stack, Track

Shares = dict[Stack, float]

_STANDARD_ERRORS = 2.0  # For 95%.
_A_MAIN_BRANCH = 0.3  # Of the time. Following smaller ones would scatter it over many lines.


@dataclass(frozen=True)
class Hot:
    """One of the user's lines, with the share of time spent on or beneath it."""

    location: Location
    share: float
    callee: str | None
    operation: str | None
    function_share: float = 0.0
    """Of all the lines of its function."""

    @property
    def sync(self) -> str:
        """The name of what waits, on a line that waits for the GPU."""
        return self.callee or self.operation or "a sync"


@dataclass(frozen=True)
class Profile:
    shares: Shares
    lost: float
    """The share of samples that failed or were torn. Both happen while Python code runs."""
    samples: float
    """How many whole, equally weighted samples would be as precise."""

    def with_lost_spread_over(self, weights: Mapping[Stack, float]) -> Shares:
        """Dropping the lost samples would hide the very loops that we look for."""
        weights = weights if sum(weights.values()) else self.shares
        total = sum(weights.values())
        return {
            stack: self.shares.get(stack, 0.0) + self.lost * weights.get(stack, 0.0) / total
            for stack in {**self.shares, **weights}
        }


def profile_of(tracks: Iterable[Track]) -> Profile:
    """Tracks differ in rate, so each sample weighs as much as the time that it stands for."""
    seconds: Shares = defaultdict(float)
    squares = 0.0
    for track in tracks:
        squares += track.seconds**2 / track.worth
        for stack, time in track.totals:
            seconds[stack] += time
    return _profile(seconds, sum(seconds.values()), squares)


def gil_profile_of(profiles: Iterable[GilProfile], wanted: Callable[[GilHolder], bool]) -> Profile:
    """The shares of wall time in which the wanted holders had the GIL."""
    seconds: Shares = defaultdict(float)
    total = squares = 0.0
    for each in (each for each in profiles if each.reads > 0):
        total += each.end - each.start
        squares += (each.end - each.start) ** 2 / each.reads
        for holder in filter(wanted, each.holders):
            seconds[holder.stack] += (each.end - each.start) * holder.reads / each.reads
    return _profile(seconds, total, squares)


def _profile(seconds: Shares, total: float, squares: float) -> Profile:
    lost = seconds.pop(TORN, 0.0)
    if not seconds or not squares:
        return Profile({}, 0.0, total**2 / squares if squares else 0.0)
    shares = {stack: time / total for stack, time in seconds.items()}
    return Profile(shares, lost / total, (total - lost) * total / squares)


def margin(share: float, samples: float) -> float:
    """Half a 95% interval. py-spy samples at random times, so the error is binomial."""
    centre = (min(1.0, max(0.0, share)) * samples + 2) / (samples + 4)
    return _STANDARD_ERRORS * math.sqrt(centre * (1 - centre) / (samples + 4))


def hot_lines(shares: Mapping[Stack, float], code: Code) -> list[Hot]:
    """Grouped by the line that a person can act on, hottest first."""
    by_line: dict[tuple[str, int], list[tuple[Frame, Stack]]] = defaultdict(list)
    by_function: dict[tuple[str, str], float] = defaultdict(float)
    for stack, site in sites_of(shares, code).items():
        by_line[site.file, site.line].append((site, stack))
        by_function[site.file, function_name(site)] += shares[stack]
    lines = (_hot(members, shares, code, by_function) for members in by_line.values())
    return sorted(lines, key=lambda hot: -hot.share)


def sites_of(shares: Mapping[Stack, float], code: Code) -> dict[Stack, Frame]:
    sites = {s: site for s, share in shares.items() if share > 0 and (site := code.site(s))}
    installed = {s: s[: depth_of(at, s)] for s, at in sites.items() if not code.is_own(at)}
    return sites | _where_it_fans_out(installed, shares)


def _where_it_fans_out(
    paths: dict[Stack, Stack], shares: Mapping[Stack, float]
) -> dict[Stack, Frame]:
    """A library's innermost lines are many and small. Follow only the main branches.

    Each of `paths` is a stack down to its site.
    """
    found: dict[Stack, Frame] = {}
    waiting, whole = [(0, list(paths))] if paths else [], sum(map(shares.__getitem__, paths))
    while waiting:
        depth, stacks = waiting.pop()
        branches: dict[tuple[str, str], list[Stack]] = defaultdict(list)
        for stack in (each for each in stacks if depth < len(paths[each])):
            branches[stack[depth].file, stack[depth].function].append(stack)
        for branch in branches.values():
            frame = branch[0][depth]
            passes_on = origin_of(frame.file) != "library"
            large = sum(map(shares.__getitem__, branch)) >= _A_MAIN_BRANCH * whole
            if not passes_on and (large or branch[0] not in found):
                found.update((stack, stack[depth]) for stack in branch)
            if large or (passes_on and branch[0] not in found):
                waiting.append((depth + 1, branch))
    return found


def _hot(
    members: Sequence[tuple[Frame, Stack]],
    shares: Mapping[Stack, float],
    code: Code,
    by_function: Mapping[tuple[str, str], float],
) -> Hot:
    callees: dict[str | None, float] = defaultdict(float)
    for site, stack in members:
        callees[callee(stack, site)] += shares[stack]
    outer_site = min(members, key=lambda member: member[0].name.startswith("<"))[0]
    line = code.line(outer_site)
    share, main = sum(callees.values()), max(callees, key=callees.__getitem__)
    return Hot(
        location=code.location(outer_site),
        share=share,
        # One line may call many things in turn, as the loop of a Compose does.
        callee=main if callees[main] > share / 2 else None,
        operation=line.operation if line else None,
        function_share=by_function[outer_site.file, function_name(outer_site)],
    )


def only(shares: Mapping[Stack, float], wanted: Callable[[Stack], bool]) -> Shares:
    return {stack: share for stack, share in shares.items() if wanted(stack)}
