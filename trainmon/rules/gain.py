"""The factor by which removing a cause would speed the job up."""

import math

from trainmon.analysis.summary import Summary
from trainmon.schema.report import Speedup

SURE_GAIN = 1.03  # Two runs of the same job differ by as much.
MEASURING = 1.1  # The error that is allowed for in the pipeline's model.
_LEAST_LEFT = 0.02
"""Of the time. Something that was too small to see sets the pace before a gain of 50."""
_PART_REMOVED = 0.7
"""A fix seldom removes all of a cost."""
_RELIEF, _RELIEF_BESIDE = 1.25, 1.6
"""The rest of the job also gains, from the caches that the cause had used. It gains more if the
cause ran beside it, where it may have shared a core's other hardware thread."""
_WIDEST, _WIDEST_FOR_AN_ACTION = 2.0, 1.5
"""A range's top over its bottom. Nobody can choose between actions with wider ones."""
_LOAD_ROUNDING = 0.005
"""NVML gives whole percents."""


def gain(
    summary: Summary,
    cost: float,
    margin: float,
    *,
    removable: float = 1.0,
    beside: bool = False,
    workers_bound: bool = False,
    gpu_bound: bool = True,
) -> Speedup:
    """Amdahl's law over the cost's interval, up to whatever would limit the job next.

    `beside` is for a cause that works in a worker or a thread while the trainer does.
    """
    relief = _RELIEF_BESIDE if beside else _RELIEF
    cost, margin = removable * cost, removable * margin
    limits = [((summary.gpu.own_load or 0.0) - _LOAD_ROUNDING) * gpu_bound, _LEAST_LEFT]
    if workers_bound and summary.loader.loading and summary.loader.loading.workers:
        limits.append(
            min(1.0, summary.loader.loading.busy / summary.loader.loading.workers) / relief
        )

    def without(share: float, relief: float = 1.0) -> float:
        return 1 / max(min(1.0, 1 - share) / relief, *limits)

    low, high = without(_PART_REMOVED * (cost - margin)), without(cost + margin, relief)
    # Only a lack of samples may make the range wider than anyone can plan with.
    widest = max(_WIDEST, without(cost + margin / 2) / without(cost - margin / 2))
    if high > widest * low:
        likeliest = without(cost, math.sqrt(relief))
        low = max(low, min(likeliest / math.sqrt(widest), high / widest))
        high = low * widest
    return speedup(low, high)


def removing(share: float, parts: tuple[float, float], margin: float = 0.0) -> Speedup:
    """For a change of which it is known that it removes between these parts of a share."""
    low, high = parts[0] * max(0.0, share - margin / 2), parts[1] * (share + margin / 2)
    return speedup(1 / max(_LEAST_LEFT, 1 - low), 1 / max(2 * _LEAST_LEFT, 1 - high))


def narrowed(summary: Summary, wide: Speedup) -> Speedup:
    """For one action. A GPU's load is a hard limit, which a fix tends to reach."""
    width = wide.high / wide.low
    wanted = _WIDEST_FOR_AN_ACTION * max(1.0, width / _WIDEST)
    if width <= wanted:
        return wide
    reaches_it = MEASURING * wide.high * (summary.gpu.own_load or 0.0) >= 1
    high = wide.high if reaches_it else math.sqrt(wide.low * wide.high * wanted)
    return speedup(high / wanted, high)


def for_a_model(summary: Summary, low: float, high: float) -> Speedup:
    """The pipeline's model knows nothing of caches or of our own load, so its range is widened."""
    missing = math.sqrt(max(1.0, _WIDEST_FOR_AN_ACTION * low / high))
    low = max(low / missing, (1 + low) / 2)
    high = min(high * missing, 1 / max(summary.gpu.own_load or 0.0, _LEAST_LEFT))
    return narrowed(summary, speedup(low, high))


def for_a_part(gain: Speedup, part: float) -> Speedup:
    """What a gain comes to over a run, of which it holds for only that part."""
    return speedup(*(1 / (1 - part + part / by) for by in (gain.low, gain.high)))


def speedup(low: float, high: float) -> Speedup:
    """Rounded inwards, so that a limit still holds."""
    low = math.ceil(100 * low) / 100
    return Speedup(low, max(low, math.floor(100 * high) / 100))
