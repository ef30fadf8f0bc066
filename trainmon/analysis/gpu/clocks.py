"""Why a card's clock is below its maximum, and what that costs."""

import statistics
from typing import NamedTuple

from trainmon.analysis.gpu.card import Card, margin_of, mean_of
from trainmon.schema.gpu import Gpu
from trainmon.schema.gpu_rows import ClockReason

_REASONS: dict[int, ClockReason] = {
    0x1: "idle",
    0x2: "application_clocks",
    0x4: "power_cap",
    0x8: "hardware_slowdown",
    0x10: "sync_boost",
    0x20: "thermal",
    0x40: "thermal",
    0x80: "power_brake",
    0x100: "display",
    0x200: "board_limit",
    0x400: "reliability",
}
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


def reasons_of(gpu: Gpu) -> list[ClockReason] | None:
    if (mask := gpu.clock_reasons) is None:
        return None
    return list(dict.fromkeys(name for bit, name in _REASONS.items() if mask & bit))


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
    reasons = reasons_of(gpu) or ()
    return next((each for each in _FAULTS if each in reasons), None)
