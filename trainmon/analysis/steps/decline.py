"""Whether the rate falls steadily, and on which line the steps got longer."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from trainmon.analysis.stacks.profile import margin
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.counters import Count
from trainmon.schema.samples import Frame

_PARTS, _FEWEST_STEPS = 4, 5
_WORTH_KEEPING = 0.01
_EACH_PART, _MOST_OF_THE_GROWTH = 0.12, 0.5
_PAUSES = ("validation", "checkpoint", "compile")


class Period(NamedTuple):
    """Pauses are left out."""

    since: float
    until: float
    step_seconds: float
    shares: dict[Frame, float]
    samples: float


class Decline(NamedTuple):
    seconds: float
    before: float
    now: float
    """Seconds a step."""
    site: Frame
    site_before: float
    site_now: float


def periods_of(trainer: TrainerTime, count: Count) -> list[Period]:
    since, until = trainer.tracks[0].start, trainer.tracks[-1].end
    edges = [since + (until - since) * part / _PARTS for part in range(_PARTS + 1)]
    rates = [count.rate_within(*span) or 0.0 for span in pairwise(edges)]
    if not all(earlier > later for earlier, later in pairwise(rates)):
        return []  # Most jobs, which then need no look at their samples.
    return list(filter(None, (period_of(trainer, count, *span) for span in pairwise(edges))))


def period_of(trainer: TrainerTime, count: Count, since: float, until: float) -> Period | None:
    rate = count.rate_within(since, until)
    seconds: dict[Frame, float] = defaultdict(float)
    for sample in trainer.timeline:
        overlap = min(until, sample.end) - max(since, sample.start)
        if overlap > 0 and sample.phase not in _PAUSES:
            seconds[trainer.site_of[sample.stack]] += overlap
    stepping = sum(seconds.values())
    if not rate or rate * (until - since) < _FEWEST_STEPS or stepping < (until - since) / 2:
        return None
    shares = {site: s / stepping for site, s in seconds.items() if s >= _WORTH_KEEPING * stepping}
    samples = trainer.samples * stepping / (trainer.tracks[-1].end - trainer.tracks[0].start)
    return Period(since, until, stepping / (rate * (until - since)), shares, samples)


def decline_of(periods: Sequence[Period]) -> Decline | None:
    """A busier host slows every line alike, so one line must have grown in its share."""
    if len(periods) < _PARTS:
        return None
    count = len(periods)
    parts = [periods[count * n // _PARTS : count * (n + 1) // _PARTS] for n in range(_PARTS)]
    lengths = [fmean(each.step_seconds for each in part) for part in parts]
    growth = lengths[-1] - lengths[0]
    if growth <= 0 or any(b - a < _EACH_PART * growth for a, b in pairwise(lengths)):
        return None

    def share(site: Frame, group: Sequence[Period]) -> float:
        return fmean(each.shares.get(site, 0.0) for each in group)

    def grown(site: Frame) -> float:
        return share(site, parts[-1]) * lengths[-1] - share(site, parts[0]) * lengths[0]

    site = max(periods[-1].shares, key=grown, default=None)
    if site is None or grown(site) < _MOST_OF_THE_GROWTH * growth:
        return None
    before, now = share(site, parts[0]), share(site, parts[-1])
    if now - before < margin(now, sum(each.samples for each in parts[-1])):
        return None
    seconds = periods[-1].until - periods[0].since
    return Decline(seconds, lengths[0], lengths[-1], site, before * lengths[0], now * lengths[-1])
