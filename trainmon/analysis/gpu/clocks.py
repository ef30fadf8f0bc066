"""Why a card's clock is below its maximum, and what that costs."""

import statistics
from typing import NamedTuple

from trainmon.analysis.gpu.card import Card, margin_of, mean_of
from trainmon.schema.gpu import ClockReason, Gpu

_FAULTS: tuple[ClockReason, ...] = ("thermal", "power_brake", "hardware_slowdown")
"""The most telling first. A power cap is how a healthy card runs flat out."""
_SUSTAINED = 0.9
"""A healthy card under load holds about this much of its top clock."""
_FEWEST_READINGS = 2
"""The hardware also flags a slowdown for a moment whenever the clock changes."""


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
    unhindered = (gpu.clock or 0 for gpu in judged if not _fault(gpu))
    normal = max([_SUSTAINED * (card.latest.clock_max or 0), *unhindered])
    losses = [
        (mean_of(gpu.loads) or 0.0) * max(0.0, 1 - (gpu.clock or 0) / normal)
        if normal and _fault(gpu)
        else 0.0
        for gpu in judged
    ]
    reason = statistics.mode(filter(None, map(_fault, slowed)))
    clock = statistics.fmean(gpu.clock or 0 for gpu in slowed)
    return Slowdown(reason, clock, statistics.fmean(losses), margin_of(losses))


def _fault(gpu: Gpu) -> ClockReason | None:
    reasons = gpu.clock_reasons or ()
    return next((each for each in _FAULTS if each in reasons), None)
