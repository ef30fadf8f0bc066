"""Tells work from spinning. A kernel that waits for a peer counts as load, but does little."""

from collections.abc import Iterable
from typing import NamedTuple

from trainmon.analysis.gpu.card import Card, margin_of, mean_of
from trainmon.schema.gpu_rows import GpuLinkRow

_SPIN_ACTIVITY, _USUAL_ACTIVITY = 0.18, 0.92
"""NCCL's kernel takes 16 to 32 of an H100's 132 SMs."""
_SPIN_POWER, _USUAL_POWER = 0.2, 0.8
"""As shares of the limit."""
_ACTIVITIES_DIFFER, _POWERS_DIFFER = 0.07, 0.15
"""Between healthy cards under the same work."""
_HUNG_ACTIVITY, _HUNG_POWER = 0.35, 0.5
_TOO_FAINT = 0.1
FILLED = 0.85


class Effort(NamedTuple):
    """A card's SM activity or, failing that, its power."""

    by_activity: bool
    beyond_spin: float
    """What is left once that of a card that only spins is taken off."""
    margin: float
    """How much higher a healthy card might read under the same work."""

    @property
    def usual_work(self) -> float:
        """The load that a large model would need for it. A small one takes less effort."""
        usual = _USUAL_ACTIVITY - _SPIN_ACTIVITY if self.by_activity else _USUAL_POWER - _SPIN_POWER
        return self.beyond_spin / usual


def effort_of(card: Card) -> Effort | None:
    if (activity := card.sm_activity) is not None:
        beyond = max(0.0, activity - _SPIN_ACTIVITY * (card.load or 0.0))
        return Effort(True, beyond, activity / (1 - _ACTIVITIES_DIFFER) - activity)
    if not (card.power and (limit := card.latest.power_limit)):
        return None
    power = card.power / limit
    margin = power / (1 - _POWERS_DIFFER) - power
    if card.latest.energy is None:
        margin += margin_of([gpu.power / limit for gpu in card.readings if gpu.power])
    return Effort(False, max(0.0, power - _SPIN_POWER), margin)


def shortfall(effort: Effort, busiest: Effort) -> tuple[float, float]:
    """The part of the busiest card's work that a like card of the job lacks, and its margin."""
    if busiest.beyond_spin < _TOO_FAINT:
        return 0.0, 0.0
    part, margin = 1 - effort.beyond_spin / busiest.beyond_spin, effort.margin / busiest.beyond_spin
    return (part, margin) if part > margin else (0.0, 0.0)


def only_spins(card: Card) -> bool | None:
    if card.sm_activity is not None:
        return card.sm_activity < _HUNG_ACTIVITY
    limit = card.latest.power_limit
    return card.power < _HUNG_POWER * limit if card.power and limit else None


def are_slow(links: Iterable[GpuLinkRow]) -> bool:
    return any(row.route == "system" or row.peer_access is False for row in links)


def real_work(card: Card, suspect: bool) -> float:
    """Power says less than activity. It must be very low, unless the links are `suspect`."""
    load, effort = card.load or 0.0, effort_of(card)
    if effort is None:
        return load
    low = 0.7 if effort.by_activity else 0.6 if suspect else 0.2
    return effort.usual_work if effort.usual_work < low * load else load


def seen_spinning(card: Card) -> float:
    """In long steps, the share of readings with a spin's activity, on a card that also works."""
    known = [(g.sm_activity, mean_of(g.loads)) for g in card.readings if g.sm_activity is not None]
    full = [activity for activity, load in known if (load or 0.0) >= FILLED]
    if max(full, default=0.0) < 2 * _HUNG_ACTIVITY:
        return 0.0
    return sum(activity < _HUNG_ACTIVITY for activity in full) / len(known)


def without_kernels(card: Card) -> float | None:
    """The part of the load in which no SM works, if kernels are of the usual size."""
    if card.sm_activity is None:
        return None
    return max(0.0, (card.load or 0.0) - card.sm_activity / _USUAL_ACTIVITY)
