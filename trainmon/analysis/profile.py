"""Turns chunks of samples into shares of wall time."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from trainmon.analysis.code import Code, callee
from trainmon.records.report import Location
from trainmon.records.tick import Chunk, Frame, Stack, ThreadStacks

Shares = dict[Stack, float]

_STANDARD_ERRORS = 2.0


@dataclass(frozen=True)
class Hot:
    """One of the user's lines, with the share of time spent on or beneath it."""

    location: Location
    share: float
    callee: str | None
    operation: str | None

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


def profile_of(
    threads: Iterable[tuple[Chunk, ThreadStacks | None]], whole: Callable[[Stack], Stack | None]
) -> Profile:
    """`whole` trims a stack, or gives None for a torn one.

    Chunks differ in rate, so each sample weighs as much as the time that it stands for.
    """
    seconds: dict[Stack, float] = defaultdict(float)
    total = lost = squares = 0.0
    for chunk, thread in threads:
        order = thread.order if thread else ()
        count = max(chunk.attempts, len(order)) if chunk.gil_only else len(order) + chunk.failed
        if not count:
            continue
        weight = (chunk.end - chunk.start) / count
        total += count * weight
        squares += count * weight**2
        lost += chunk.failed * weight
        for index, times in Counter(order).items():
            if thread and (stack := whole(thread.stacks[index])):
                seconds[stack] += times * weight
            else:
                lost += times * weight
    if not seconds or not squares:
        return Profile({}, 0.0, total**2 / squares if squares else 0.0)
    return Profile(
        {s: t / total for s, t in seconds.items()}, lost / total, (total - lost) * total / squares
    )


def margin(share: float, samples: float) -> float:
    """Half a 95% interval. py-spy samples at random times, so the error is binomial."""
    centre = (min(1.0, max(0.0, share)) * samples + 2) / (samples + 4)
    return _STANDARD_ERRORS * math.sqrt(centre * (1 - centre) / (samples + 4))


def hot_lines(shares: Mapping[Stack, float], code: Code) -> list[Hot]:
    """Grouped by the user's innermost line, hottest first."""
    by_line: dict[tuple[str, int], list[tuple[Frame, Stack]]] = defaultdict(list)
    for stack, share in shares.items():
        if share > 0 and (site := code.site(stack)):
            by_line[site.file, site.line].append((site, stack))
    lines = (_hot(members, shares, code) for members in by_line.values())
    return sorted(lines, key=lambda hot: -hot.share)


def _hot(members: Sequence[tuple[Frame, Stack]], shares: Mapping[Stack, float], code: Code) -> Hot:
    callees: dict[str | None, float] = defaultdict(float)
    for site, stack in members:
        callees[callee(stack, site)] += shares[stack]
    outer_site = min(members, key=lambda member: member[0].name.startswith("<"))[0]
    line = code.line(outer_site)
    return Hot(
        location=code.location(outer_site),
        share=sum(callees.values()),
        callee=max(callees, key=callees.__getitem__),
        operation=line.operation if line else None,
    )


def only(shares: Mapping[Stack, float], wanted: Callable[[Stack], bool]) -> Shares:
    return {stack: share for stack, share in shares.items() if wanted(stack)}
