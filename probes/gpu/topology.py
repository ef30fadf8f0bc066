"""How each two cards are joined."""

import contextlib
from collections.abc import Iterator, Mapping
from itertools import combinations

import pynvml

from trainmon.probes.gpu.nvml import Device, Lost, call
from trainmon.schema.gpu import GpuLink, LinkType

_ROUTES: dict[int, LinkType] = {
    pynvml.NVML_TOPOLOGY_INTERNAL: "board",
    pynvml.NVML_TOPOLOGY_SINGLE: "switch",
    pynvml.NVML_TOPOLOGY_MULTIPLE: "switches",
    pynvml.NVML_TOPOLOGY_HOSTBRIDGE: "bridge",
    pynvml.NVML_TOPOLOGY_NODE: "socket",
    pynvml.NVML_TOPOLOGY_SYSTEM: "system",
}
_READS = 0
"""The binding's own constant for this is a tuple, by mistake."""


def links_between(cards: Mapping[str, Device]) -> Iterator[GpuLink]:
    """`cards` is by UUID."""
    for uuids in combinations(cards, 2):
        with contextlib.suppress(Lost):
            one, other = (cards[uuid].handle for uuid in uuids)
            yield GpuLink(uuids, _route(one, other), _peers(one, other, _READS))


def _route(one: object, other: object) -> LinkType | None:
    if _peers(one, other, pynvml.NVML_P2P_CAPS_INDEX_NVLINK):
        return "nvlink"
    if call("DeviceOnSameBoard", one, other):
        return "board"
    return _ROUTES.get(call("DeviceGetTopologyCommonAncestor", one, other))


def _peers(one: object, other: object, capability: int) -> bool | None:
    status = call("DeviceGetP2PStatus", one, other, capability)
    if status in (None, pynvml.NVML_P2P_STATUS_UNKNOWN):
        return None
    return bool(status == pynvml.NVML_P2P_STATUS_OK)
