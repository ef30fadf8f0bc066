"""Finds the ranks that wait far less than the rest, and what they do in that time."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean, median_high

from trainmon.analysis.ranks.team import JudgedRank, Ranks
from trainmon.analysis.stacks.patterns import MODEL_PHASES
from trainmon.analysis.stacks.profile import Hot, hot_lines

_APART = 0.05  # Of the time. Equal ranks differ by as much from the samples' error alone.
_COMPARED_WITH = 8  # Ranks. More would cost time, and hardly sharpen their mean.


@dataclass(frozen=True)
class Split:
    odd: list[JudgedRank]
    """The one that waits least first."""
    rest: list[JudgedRank]
    gap: float
    margin: float

    @property
    def slowest(self) -> JudgedRank:
        return self.odd[0]

    @property
    def sample(self) -> list[JudgedRank]:
        """Enough of the rest to compare with."""
        return self.rest[:: math.ceil(len(self.rest) / _COMPARED_WITH)]


def split_of(team: Ranks) -> Split | None:
    waiting = team.waiting
    if len(waiting) < 2:
        return None
    order = sorted(waiting, key=lambda each: waiting[each].share)
    least, usual = waiting[order[0]], median_high(each.share for each in waiting.values())
    if usual - least.share < _APART:
        return None
    count = sum(each.share < (least.share + usual) / 2 for each in waiting.values())
    odd, rest = order[:count], order[count:]
    # A fix gains until the next slowest sets the pace. The very next is mostly sampling noise.
    following = waiting[rest[len(rest) // 4]]
    # The farthest of n lies about sqrt(2 ln n) standard errors out by chance. For two this is 1.
    stretch = max(1.0, (1 + math.sqrt(2 * math.log(len(order)))) / 2.5)
    margin = math.hypot(stretch * least.margin, following.margin / math.sqrt(len(rest)))
    return Split(odd, rest, following.share - least.share, margin)


def excess_lines(split: Split) -> list[Hot]:
    """The slowest rank's lines, each with the share of time that the others do not spend there."""
    usual: dict[tuple[str, int], float] = defaultdict(float)
    for member in (sample := split.sample):
        for hot in _working_lines(member):
            usual[_place(hot)] += hot.share / len(sample)
    lines = (
        Hot(hot.location, hot.share - usual[_place(hot)], hot.callee, hot.operation)
        for hot in _working_lines(split.slowest)
    )
    return sorted((hot for hot in lines if hot.share > 0), key=lambda hot: -hot.share)


def occasions(member: JudgedRank, hot: Hot) -> int:
    """How many separate times it was seen on that line."""
    trainer = member.summary.trainer
    if trainer is None:
        return 0
    sites = (trainer.site_of[sample.stack] for sample in trainer.timeline)
    there = ((each.file, each.line) == (hot.location.file, hot.location.line) for each in sites)
    # On a GPU, a step may show as nothing but its sync.
    stepping = (sample.phase in (*MODEL_PHASES, "sync") for sample in trainer.timeline)
    telling = (on_it for on_it, steps in zip(there, stepping, strict=True) if on_it or steps)
    return sum(on_it for on_it, _ in groupby(telling))


def extra_queueing(split: Split) -> float:
    """How much longer than the others the slowest waits for a core."""
    return max(0.0, _queued(split.slowest) - fmean(map(_queued, split.sample)))


def _queued(member: JudgedRank) -> float:
    usage = member.summary.host.trainer_usage
    return (usage.queued or 0.0) / usage.seconds if usage else 0.0


def _working_lines(member: JudgedRank) -> list[Hot]:
    trainer, wait = member.summary.trainer, member.summary.host_wait
    if trainer is None or wait is None:
        return []
    working = {stack: share for stack, share in trainer.shares.items() if stack not in wait.lands}
    return hot_lines(working, trainer.code)


def _place(hot: Hot) -> tuple[str, int]:
    """Nodes may keep the same code in different folders."""
    return str(hot.location), hot.location.line
