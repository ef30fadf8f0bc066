"""Whether the rate falls steadily, and on which line the steps got longer."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from trainmon.analysis.ledger.ledger import Ledger
from trainmon.analysis.stacks.profile import margin
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.counters import Count
from trainmon.schema.samples import Frame

_PARTS = 4  # Four step times fall into rising order by chance once in 24 tries.
_FEWEST_STEPS = 5  # In a part. One step more or less then bends its rate by a fifth at most.
_WORTH_KEEPING = 0.01  # Of a step. An hour of smaller lines would only cost memory.
_EACH_PART = 0.12  # Of the growth, where an even one gives a third. One jump is no trend.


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


def periods_of(trainer: TrainerTime, count: Count, ledger: Ledger) -> list[Period]:
    since, until = trainer.tracks[0].start, trainer.tracks[-1].end
    edges = [since + (until - since) * part / _PARTS for part in range(_PARTS + 1)]
    rates = [count.rate_within(*span) or 0.0 for span in pairwise(edges)]
    if not all(earlier > later for earlier, later in pairwise(rates)):
        return []  # Most jobs, which then need no look at their samples.
    periods = (period_of(trainer, count, ledger, *span) for span in pairwise(edges))
    return list(filter(None, periods))


def period_of(
    trainer: TrainerTime, count: Count, ledger: Ledger, since: float, until: float
) -> Period | None:
    rate, pauses = (
        count.rate_within(since, until),
        ledger.pauses_longer_than((until - since) / _PARTS),
    )
    seconds: dict[Frame, float] = defaultdict(float)
    for sample in trainer.timeline:
        overlap = min(until, sample.end) - max(since, sample.start)
        if overlap > 0 and not any(a <= sample.start < b for a, b in pauses):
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
    if site is None or grown(site) < growth / 2:
        return None
    before, now = share(site, parts[0]), share(site, parts[-1])
    if now - before < margin(now, sum(each.samples for each in parts[-1])):
        return None
    seconds = periods[-1].until - periods[0].since
    return Decline(seconds, lengths[0], lengths[-1], site, before * lengths[0], now * lengths[-1])
