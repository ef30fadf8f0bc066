"""Tells work from spinning. A kernel that waits for a peer counts as load, but does little.

So do small kernels, and real clusters mostly run far below full activity and power. Effort
therefore proves work, and never a wait: it only bounds one that something else shows.
"""

from collections.abc import Sequence
from typing import NamedTuple

from trainmon.analysis.gpu.card import Card, margin_of, mean_of
from trainmon.schema.gpu import Gpu
from trainmon.schema.gpu_rows import GpuLinkRow

_SPIN_ACTIVITY = 0.18  # NCCL's kernel takes 16 to 32 of an H100's 132 SMs.
_SPIN_POWER = 0.2  # Of the limit. A card that only spins draws little more than an idle one.
_MOST_SPIN_ACTIVITY = 0.35  # About twice that, for collectives with more channels.
_MOST_SPIN_POWER = 0.3  # Of the limit. Cards differ in what they draw at full clocks.
_ACTIVITIES_DIFFER = 0.07  # Allowed between healthy cards under the same work.
_POWERS_DIFFER = 0.15  # Allowed likewise. Power also depends on the chip and its cooling.
_LITTLE = 0.5  # Of full activity or power. Below it, most of the load may be spinning.
_TOO_FAINT = 0.1  # A smaller effort is within the error of what was taken off for spinning.
FILLED = 0.85  # Load. A card that spins while it waits is never idle for long.


class Effort(NamedTuple):
    """A card's SM activity or, failing that, its power."""

    by_activity: bool
    beyond_spin: float
    """What is left once that of a card that only spins is taken off."""
    margin: float
    """How much higher a healthy card might read under the same work."""

    @property
    def least_work(self) -> float:
        """The share of the time that it takes kernels which use the whole card."""
        return self.beyond_spin / (1 - (_SPIN_ACTIVITY if self.by_activity else _SPIN_POWER))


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
    """Whether its effort is no more than spinning can explain."""
    if card.sm_activity is not None:
        return card.sm_activity < _MOST_SPIN_ACTIVITY
    limit = card.latest.power_limit
    return card.power < _LITTLE * limit if card.power and limit else None


def does_little(card: Card) -> bool:
    if card.sm_activity is not None:
        return card.sm_activity < _LITTLE
    return bool(only_spins(card))


def spinning(card: Card, host_waits: float, link_full: float, links: Sequence[GpuLinkRow]) -> float:
    """The share of the time in which a card is seen to spin for its peers.

    `host_waits` is the trainer's share in an exchange, and `link_full` that of a link at its limit.
    """
    effort = effort_of(card)
    if effort is None:
        return 0.0
    levels = [level for gpu in card.readings if (level := _level_under_load(gpu)) is not None]
    low = sum(level < 1 for level in levels) / len(card.readings)
    # Power swings within any step, so there it takes most of the readings.
    is_often_low = effort.by_activity or low > 1 / 2
    also_works = max(levels, default=0.0) >= 2
    # On a card that computes, an exchange is only where the wait for its kernels lands.
    across_sockets = any(row.route == "system" for row in links)
    may_be_waiting = does_little(card) and (is_often_low or across_sockets)
    shown = max(
        # A link that has less to do than the card may hide behind it.
        link_full if link_full > effort.least_work else 0.0,
        host_waits if may_be_waiting else 0.0,
        low if also_works and is_often_low else 0.0,
    )
    return min(shown, max(0.0, (card.load or 0.0) - effort.least_work))


def _level_under_load(gpu: Gpu) -> float | None:
    """One reading's effort, as a multiple of the most that spinning takes."""
    if (mean_of(gpu.loads) or 0.0) < FILLED:
        return None
    if gpu.sm_activity is not None:
        return gpu.sm_activity / _MOST_SPIN_ACTIVITY
    return gpu.power / gpu.power_limit / _MOST_SPIN_POWER if gpu.power and gpu.power_limit else None


def without_kernels(card: Card) -> float:
    """The part of the load in which no SM works, on a card whose SMs hardly ever do."""
    if card.sm_activity is None or not only_spins(card):
        return 0.0
    return max(0.0, (card.load or 0.0) - card.sm_activity)
