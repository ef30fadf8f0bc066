"""The factor by which removing a cause would speed the job up."""

import math

from trainmon.analysis.summary import Summary
from trainmon.records.report import Speedup

_LEAST_LEFT = 0.02
_PART_REMOVED = 0.8
"""A fix seldom removes all of a cost."""
_RELIEF = 1.15
"""The rest of the job also gains, from the caches and cores that the cause had used."""
_WIDEST = 2.0


def gain(
    summary: Summary,
    cost: float,
    margin: float,
    *,
    workers_bound: bool = False,
    gpu_bound: bool = True,
    left: float = 0.0,
) -> Speedup:
    """Amdahl's law over the cost's interval, up to whatever would limit the job next.

    `left` is the share of today's time that the likeliest fix would still need.
    """
    limits = [(summary.gpu.own_load or 0.0) * gpu_bound, _LEAST_LEFT]
    if workers_bound and summary.loading and summary.loading.workers:
        limits.append(min(1.0, summary.loading.busy / summary.loading.workers) / _RELIEF)
    least, most = max(0.0, cost - margin), cost + margin
    expected = 1 / max(1 - cost, left, *limits)
    low = 1 / max(1 - _PART_REMOVED * least, left * _RELIEF, *limits)
    high = 1 / max((1 - most) / _RELIEF, *limits)
    # Only a lack of samples may make the range wider than anyone can plan with.
    widest = max(_WIDEST, max(1 - least, *limits) / max(1 - most, *limits))
    if high > widest * low:
        low = max(low, min(expected / math.sqrt(widest), high / widest))
        high = low * widest
    low = math.ceil(100 * max(1.0, low)) / 100
    return Speedup(low, max(low, math.floor(100 * high) / 100))
