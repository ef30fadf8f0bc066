"""Why a card's clock is below its maximum, and what that costs."""

import statistics
from typing import NamedTuple

from trainmon.analysis.gpu.card import Card, margin_of, mean_of
from trainmon.schema.gpu import ClockReason, Gpu

_FAULTS: tuple[ClockReason, ...] = ("thermal", "power_brake", "hardware_slowdown")
"""The most telling first. A power cap is how a healthy card runs flat out."""
_SUSTAINED = 0.9  # A card that its power does not limit holds about this much of its top clock.
_FEWEST_READINGS = 2  # The hardware also flags a slowdown for a moment whenever the clock changes.
_AS_LOADED = 0.8  # A card with less to do boosts higher than it could hold under the job's load.


class Slowdown(NamedTuple):
    reason: ClockReason
    clock: float
    """The mean while it lasts."""
    cost: float
    margin: float


def slowdown_of(card: Card) -> Slowdown | None:
    judged = [gpu for gpu in card.readings if gpu.clock and gpu.clock_reasons is not None]
    slowed = [gpu for gpu in judged if _fault(gpu)]
    if len(slowed) < _FEWEST_READINGS:
        return None
    clock = statistics.fmean(gpu.clock or 0 for gpu in slowed)
    busy = _AS_LOADED * statistics.fmean(map(_load, slowed))
    seen = mean_of(gpu.clock for gpu in judged if not _fault(gpu) and _load(gpu) >= busy)
    normal = seen or _within_its_power(slowed, clock)
    losses = [
        _load(gpu) * max(0.0, 1 - (gpu.clock or 0) / normal) if normal and _fault(gpu) else 0.0
        for gpu in judged
    ]
    reason = statistics.mode(filter(None, map(_fault, slowed)))
    return Slowdown(reason, clock, statistics.fmean(losses), margin_of(losses))


def _within_its_power(slowed: list[Gpu], clock: float) -> float:
    """The most that it could reach without the fault. Power rises at least as fast as the clock."""
    top, limit = _SUSTAINED * (slowed[-1].clock_max or 0), slowed[-1].power_limit
    capped = sum("power_cap" in (gpu.clock_reasons or ()) for gpu in slowed) > len(slowed) / 2
    if not (limit and (power := mean_of(gpu.power for gpu in slowed))):
        return clock if capped else top
    # The cap acts while kernels run, and idle time dilutes the mean.
    running = statistics.fmean(map(_load, slowed)) if capped else 1.0
    return min(top, clock * limit * running / power)


def _load(gpu: Gpu) -> float:
    return mean_of(gpu.loads) or 0.0


def _fault(gpu: Gpu) -> ClockReason | None:
    reasons = gpu.clock_reasons or ()
    return next((each for each in _FAULTS if each in reasons), None)
