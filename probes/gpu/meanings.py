"""What NVIDIA's numbers and names mean. It reads nothing, so old recordings can use it too."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trainmon.schema.gpu import ClockReason, Gpu, GpuError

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
_XIDS = {
    13: "a kernel's exception",
    31: "an invalid memory access",
    43: "a fault in a program",
    45: "clean-up after another error",
    48: "a memory error that ECC could not correct",
    63: "a memory row retired",
    64: "a memory row that could not be retired",
    74: "an NVLink error",
    79: "the card fell off the bus",
    94: "a contained memory error",
    95: "an uncontained memory error",
    119: "the card's firmware timed out",
}
_OF_A_PROGRAM = {13, 31, 43, 45}
_WAITS = re.compile(
    r"cu(da)?(Stream|Device|Ctx|Event)Synchronize|cu(da)?Memcpy|_local_scalar_dense_cuda"
)
_TELLING = re.compile(r"cu(da)?Launch|at::native::")


def clock_reasons(mask: int | None) -> tuple[ClockReason, ...] | None:
    if mask is None:
        return None
    return tuple(dict.fromkeys(name for bit, name in _REASONS.items() if mask & bit))


def error_of(xid: int) -> GpuError:
    meaning = f" ({_XIDS[xid]})" if xid in _XIDS else ""
    return GpuError(xid, f"Xid {xid}{meaning}", xid in _OF_A_PROGRAM)


def telling_call(calls: Sequence[str]) -> tuple[str | None, bool]:
    """Of native functions, outermost first: which says most, and whether it waits for a GPU."""
    named = [call for call in reversed(calls) if not call.startswith("0x")]
    waits = [call for call in named if _WAITS.search(call)]
    return next(iter(waits or list(filter(_TELLING.match, named)) or named), None), bool(waits)


class Selection(NamedTuple):
    """What shows which cards a process is on, where the driver does not say."""

    visible_devices: Sequence[str] | None = None
    """CUDA_VISIBLE_DEVICES as it was started with it."""
    pci_order: bool = False
    minors: Collection[int] = ()
    """The N of each /dev/nvidiaN that it has mapped."""

    def marked(self, gpus: tuple[Gpu, ...]) -> tuple[Gpu, ...]:
        """`gpus` are all of the host's, in NVML's order."""
        # CUDA numbers the fastest card first, where NVML goes by the bus.
        in_order = self.pci_order or len({gpu.name for gpu in gpus}) == 1
        numbered = in_order and all(gpu.instance is None for gpu in gpus)
        ordinals = {gpu.uuid: n for n, gpu in enumerate(self._as_cuda_counts(gpus, numbered))}
        return tuple(
            replace(
                gpu,
                ordinal=ordinals.get(gpu.uuid),
                allowed=self._allows(gpu, position if numbered else None),
                opened=gpu.minor in self.minors if self.minors and gpu.minor is not None else None,
            )
            for position, gpu in enumerate(gpus)
        )

    def _as_cuda_counts(self, gpus: tuple[Gpu, ...], numbered: bool) -> list[Gpu]:
        """Empty where the order is not known. Starting CUDA maps every card that it can see."""
        opened = [gpu for gpu in gpus if not self.minors or gpu.minor in self.minors]
        if not self.visible_devices:
            return opened if numbered else []
        named = [
            [
                g
                for n, g in enumerate(gpus)
                if Selection((entry,))._allows(g, n if numbered else None)
            ]
            for entry in self.visible_devices
        ]
        # The script may have set the variable again after it started.
        sure = all(len(each) == 1 and each[0] in opened for each in named)
        return [each[0] for each in named] if sure else []

    def _allows(self, gpu: Gpu, number: int | None) -> bool:
        def names(entry: str) -> bool:
            if entry.isdecimal():
                return number in (None, int(entry))
            return gpu.uuid.startswith(entry) or (gpu.instance is not None and "GPU-" in entry)

        return not self.visible_devices or any(map(names, self.visible_devices))
