"""A card's links, and how much of the time copies and exchanges fill them."""

import re
from typing import NamedTuple

from trainmon.analysis.gpu.card import Card, margin_of, mean_of
from trainmon.schema.gpu import Pcie

_BYTES_A_LANE = {1: 0.25e9, 2: 0.5e9, 3: 0.985e9, 4: 1.969e9, 5: 3.938e9, 6: 7.563e9}
_NVLINK_BY_NAME = {r"B[123]00": 900e9, r"H[128]00|H20": 450e9}  # Bytes a second, each way.
_NVLINK_WITH_GPM, _OLDER_NVLINK = 450e9, 300e9  # Hopper's, which brought GPM, and the A100's.
_REACHED = 0.8  # The part of the nominal rate that large pinned copies get.
_AWAKE = 0.2  # Load. An idle card drops its link to generation 1, which is no fault.


class PcieUse(NamedTuple):
    pcie: Pcie
    """The fastest state seen, with the mean traffic."""
    capacity: float | None
    busy: float | None
    margin: float
    narrowed: float | None
    """The part of its full speed that it lacks under load."""
    exchanging: float = 0.0
    """The share of time that traffic with other cards fills. `busy` leaves it out."""


def link_of(card: Card, with_peers: bool = False) -> PcieUse | None:
    """The counters include NCCL's traffic, which is as much out as in. Batches go one way."""
    seen = [gpu.pcie for gpu in card.readings if gpu.pcie]
    if not seen:
        return None
    best = max(seen, key=lambda each: _capacity(each.generation, each.width) or 0.0)
    capacity = _capacity(best.generation, best.width)
    full = _capacity(best.generation_max, best.width_max)
    rates = [max(each.received, each.sent or 0.0) for each in seen if each.received is not None]
    shares = [min(1.0, rate / capacity) for rate in rates] if capacity else []
    busy = mean_of(shares)
    awake = max(card.load or 0.0, busy or 0.0) >= _AWAKE
    received, sent = mean_of(each.received for each in seen), mean_of(each.sent for each in seen)
    both_ways = min(received or 0.0, sent or 0.0) if with_peers else 0.0
    if both_ways and capacity:
        way = 1 if (received or 0.0) >= (sent or 0.0) else -1
        shares = [way * ((e.received or 0.0) - (e.sent or 0.0)) / capacity for e in seen]
        busy = min(1.0, mean_of(shares) or 0.0)
    return PcieUse(
        Pcie(best.generation, best.width, best.generation_max, best.width_max, received, sent),
        capacity,
        busy,
        margin_of(shares),
        narrowed=max(0.0, 1 - capacity / full) if capacity and full and awake else None,
        exchanging=min(1.0, both_ways / capacity) if capacity else 0.0,
    )


def filled_by_peers(card: Card, link: PcieUse | None) -> float:
    """The least share of the time that its traffic with other cards takes, at the links' best."""
    named = (rate for name, rate in _NVLINK_BY_NAME.items() if re.search(name, card.latest.name))
    nvlink = next(named, _OLDER_NVLINK if card.sm_activity is None else _NVLINK_WITH_GPM)
    sent = card.rate(lambda gpu: gpu.nvlink_sent) or 0.0
    return max(min(1.0, sent / (_REACHED * nvlink)), link.exchanging if link else 0.0)


def _capacity(generation: int | None, width: int | None) -> float | None:
    lane = _BYTES_A_LANE.get(generation or 0)
    return _REACHED * lane * width if lane and width else None
