"""The part of a tick that comes from the GPU driver. Any reading may be None, which is unknown."""

from typing import Literal

from msgspec import Struct

LinkType = Literal["nvlink", "board", "switch", "switches", "bridge", "socket", "system"]
"""What joins two GPUs, nearest first. `system` crosses from one CPU socket to another."""
Trouble = Literal["lost", "hung"]
ClockReason = Literal[
    "idle",
    "application_clocks",
    "power_cap",
    "hardware_slowdown",
    "sync_boost",
    "thermal",
    "power_brake",
    "display",
    "board_limit",
    "reliability",
]


class GpuProcess(Struct, frozen=True):
    pid: int
    memory: int | None
    visible: bool
    """False where the PID names no process here, as when it is of another namespace."""
    load: float | None = None
    """Its share of the card's time since the last tick."""


class GpuError(Struct, frozen=True):
    code: int
    description: str
    of_a_program: bool
    """A program caused it, and the card itself is sound."""


class Pcie(Struct, frozen=True):
    generation: int | None
    width: int | None
    generation_max: int | None
    width_max: int | None
    received: float | None
    """By the card, in bytes a second."""
    sent: float | None


class GpuLink(Struct, frozen=True):
    uuids: tuple[str, str]
    route: LinkType | None
    peer_access: bool | None


class Gpu(Struct, frozen=True):
    """A card, or one MIG instance of a card."""

    index: int
    uuid: str
    name: str
    loads: tuple[float, ...] = ()
    """Each utilisation reading since the last tick, from 0 to 1."""
    memory_used: int | None = None
    memory_total: int | None = None
    power: float | None = None
    power_limit: float | None = None
    clock: int | None = None
    clock_max: int | None = None
    processes: tuple[GpuProcess, ...] | None = None
    load_times: tuple[float, ...] = ()
    """When the period of each of `loads` ended."""
    minor: int | None = None
    """The number of its device file, which need not be the index."""
    instance: int | None = None
    temperature: int | None = None
    clock_reasons: tuple[ClockReason, ...] | None = None
    pcie: Pcie | None = None
    nvlink_received: int | None = None
    nvlink_sent: int | None = None
    sm_activity: float | None = None
    tensor_activity: float | None = None
    errors: tuple[GpuError, ...] | None = None
    """Each that the driver raised since watching began."""
    trouble: Trouble | None = None
    """The card gave no readings, and `processes` are those last seen on it."""
    allowed: bool = True
    """False where the trainer was started with a choice of cards that surely leaves it out."""
    opened: bool | None = None
    """Whether it is among the cards whose device files the trainer has mapped."""
    ordinal: int | None = None
    """The N by which the trainer would call it `cuda:N`."""
    memory_reserved: int | None = None
    """By the driver. Where it is unknown, `memory_used` includes it."""
    memory_unlisted: int | None = None
    """In use, but by no process that the driver lists."""
    energy: float | None = None
    """A counter, in joules."""

    @property
    def label(self) -> str:
        return gpu_label(self.index, self.instance)


class Fabric(Struct, frozen=True):
    """The host's active InfiniBand and RoCE ports, and what a rank sends by TCP beside them."""

    devices: tuple[str, ...]
    sent_bytes: int
    sending_sockets: int | None
    """The rank's connections to other hosts with bytes in their send queues. Not always counted."""


def gpu_label(index: int, instance: int | None) -> str:
    return f"GPU {gpu_number(index, instance)}"


def gpu_number(index: int, instance: int | None) -> str:
    return str(index) if instance is None else f"{index}/{instance}"
