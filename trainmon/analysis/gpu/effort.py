"""Tells work from spinning. A kernel that waits for a peer counts as load, but does little."""

from collections.abc import Iterable
from typing import NamedTuple

from trainmon.analysis.gpu.card import Card, margin_of, mean_of
from trainmon.schema.gpu_rows import GpuLinkRow

_SPIN_ACTIVITY = 0.18  # NCCL's kernel takes 16 to 32 of an H100's 132 SMs.
_USUAL_ACTIVITY = 0.92  # Of large kernels. It is on the high side, so that work is not overrated.
_SPIN_POWER = 0.2  # Of the limit. A card that only spins draws little more than an idle one.
_USUAL_POWER = 0.8  # Of the limit, which a large model comes near.
_ACTIVITIES_DIFFER = 0.07  # Allowed between healthy cards under the same work.
_POWERS_DIFFER = 0.15  # Allowed likewise. Power also depends on the chip and its cooling.
_HUNG_ACTIVITY = 0.35  # About twice a spin's, for collectives with more channels.
_HUNG_POWER = 0.5  # Half-way between a spin's and the usual.
_TOO_FAINT = 0.1  # A smaller effort is within the error of what was taken off for spinning.
_LOW_ACTIVITY = 0.7  # Of the usual effort. Kernels of middling size stay above it.
_LOW_POWER = 0.2  # Likewise. Small kernels draw so little that only next to none tells.
_LOW_POWER_IF_SUSPECT = 0.6  # Slow links are a second witness.
FILLED = 0.85  # Load. A card that spins while it waits is never idle for long.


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
    low_power = _LOW_POWER_IF_SUSPECT if suspect else _LOW_POWER
    low = _LOW_ACTIVITY if effort.by_activity else low_power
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
