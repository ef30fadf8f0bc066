"""The links between a job's GPUs, and whether other GPUs are joined better."""

from collections.abc import Sequence
from itertools import combinations
from typing import get_args

from trainmon.analysis.gpu.card import Card
from trainmon.analysis.gpu.use import GpuUse
from trainmon.schema.gpu import GpuLink, LinkType
from trainmon.schema.gpu_rows import GpuLinkRow

_SPEED_CLASS: dict[LinkType, int] = dict(
    zip(get_args(LinkType), (0, 1, 1, 1, 2, 3, 4), strict=True)
)
"""Boards and switches are alike: traffic through them stays off the CPU."""
_Distance = tuple[int, bool]


def link_rows(gpu: GpuUse, cards: Sequence[Card]) -> list[GpuLinkRow]:
    index = {card.latest.uuid: card.latest.index for card in cards}
    return [
        GpuLinkRow((index[link.uuids[0]], index[link.uuids[1]]), link.route, link.peer_access)
        for link in gpu.links
        if index.keys() >= set(link.uuids)
    ]


def better_choice(gpu: GpuUse) -> list[Card]:
    """The largest group of the job's own and free GPUs whose worst link beats the job's worst."""
    known = {frozenset(link.uuids): found for link in gpu.links if (found := _distance(link))}
    unknown = (len(_SPEED_CLASS), True)

    def worst(cards: Sequence[Card]) -> _Distance:
        pairs = combinations((card.latest.uuid for card in cards), 2)
        return max((known.get(frozenset(pair), unknown) for pair in pairs), default=(-1, False))

    free = [c for c in gpu.cards if c.own or (c.latest.processes == () and not c.latest.trouble)]
    today = worst(gpu.active)
    if today == unknown:
        return []
    around = [
        sorted(free, key=lambda c: (c is not seed, worst([seed, c]), not c.own)) for seed in free
    ]
    for count in range(len(gpu.active), 1, -1):
        best = min(
            (nearest[:count] for nearest in around),
            key=lambda group: (worst(group), -sum(c.own for c in group)),
        )
        if worst(best) < today:
            return sorted(best, key=lambda card: card.latest.index)
    return []


def _distance(link: GpuLink) -> _Distance | None:
    return None if link.route is None else (_SPEED_CLASS[link.route], link.peer_access is False)
