"""Tells work from spinning. A kernel that waits for a peer counts as load, but does little."""

from collections.abc import Iterable

from trainmon.analysis.gpu.card import Card, mean_of
from trainmon.schema.gpu_rows import GpuLinkRow

_USUAL_ACTIVITY, _IDLE_POWER, _USUAL_POWER = 0.7, 0.2, 0.8


def effort_of(card: Card) -> float | None:
    """The load that ordinary kernels would show for its SM activity or, failing that, its power."""
    activity = mean_of(gpu.sm_activity for gpu in card.readings)
    power, limit = mean_of(gpu.power for gpu in card.readings), card.latest.power_limit
    if activity is not None:
        return activity / _USUAL_ACTIVITY
    if power and limit:
        return max(0.0, power / limit - _IDLE_POWER) / (_USUAL_POWER - _IDLE_POWER)
    return None


def real_work(card: Card, links: Iterable[GpuLinkRow]) -> float:
    """Small models also take little effort. It must be very low, unless the links are suspect."""
    slow_links = any(row.route == "system" or row.peer_access is False for row in links)
    load, effort = card.load or 0.0, effort_of(card)
    return effort if effort is not None and effort < load * (0.6 if slow_links else 0.2) else load
