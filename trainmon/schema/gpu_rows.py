"""The report's rows about GPU hardware. Their JSON form is a public contract."""

from collections.abc import Iterator, Sequence
from typing import get_args

from msgspec import Struct

from trainmon.schema.gpu import ClockReason, LinkType, Trouble, gpu_label
from trainmon.units import core_list

_ROUTES: dict[LinkType | None, str] = {
    "nvlink": "NVLink",
    "board": "same board",
    "switch": "one switch",
    "switches": "several switches",
    "bridge": "one host bridge",
    "socket": "one socket",
    "system": "across sockets",
    None: "unknown",
}


class PcieRow(Struct, frozen=True):
    generation: int | None
    width: int | None
    generation_max: int | None
    width_max: int | None
    in_bytes_per_second: float | None
    out_bytes_per_second: float | None


class GpuRow(Struct, frozen=True):
    index: int
    uuid: str
    name: str
    used_by_job: bool | None
    load: float | None
    memory_used_bytes: int | None
    memory_total_bytes: int | None
    power_watts: float | None
    power_limit_watts: float | None
    clock_mhz: int | None
    clock_max_mhz: int | None
    guessed: bool = False
    mig_instance: int | None = None
    job_load: float | None = None
    job_memory_bytes: int | None = None
    sm_activity: float | None = None
    tensor_activity: float | None = None
    temperature_celsius: int | None = None
    clock_reasons: list[ClockReason] | None = None
    pcie: PcieRow | None = None
    nvlink_in_bytes_per_second: float | None = None
    nvlink_out_bytes_per_second: float | None = None
    xids: list[int] | None = None
    trouble: Trouble | None = None
    flop_utilization: float | None = None
    """Tensor activity times the clock's share of its top. It is not MFU."""

    @property
    def label(self) -> str:
        return gpu_label(self.index, self.mig_instance)


class GpuLinkRow(Struct, frozen=True):
    gpus: tuple[int, int]
    route: LinkType | None
    peer_access: bool | None


def describe_links(links: Sequence[GpuLinkRow]) -> str:
    """Nearest first, as in "same board: 0-1, 2-3; one host bridge: 0-3"."""
    parts = []
    for route in (*get_args(LinkType), None):
        for no_peers in (False, True):
            pairs = [
                e.gpus for e in links if (e.route, e.peer_access is False) == (route, no_peers)
            ]
            if groups := sorted(_joined(pairs), key=min):
                name = _ROUTES[route] + ", no P2P" * no_peers
                parts.append(f"{name}: {', '.join(map(core_list, groups))}")
    return "; ".join(parts)


def _joined(pairs: Sequence[tuple[int, int]]) -> Iterator[set[int]]:
    groups: list[set[int]] = []
    for pair in pairs:
        touching = [group for group in groups if group & set(pair)]
        groups = [group for group in groups if group not in touching] + [set(pair).union(*touching)]
    return iter(groups)
