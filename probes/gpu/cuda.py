"""How a process has set CUDA up, from its variables and the device files that it has mapped."""

import re
from collections.abc import Collection
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from trainmon.probes.gpu.meanings import Selection
from trainmon.probes.linux import procfs

# Seen from outside a chroot, /dev has a prefix.
_GPU_DEVICE = re.compile(
    r"/dev/(nvidia(?P<minor>\d+)?(?P<context>-uvm)?\w*|dxg|kfd)( \(deleted\))?$"
)
_DEVICE_NAME = re.compile(r"\d{1,4}|(GPU|MIG)-[0-9A-Za-z/-]{1,64}")
_VISIBLE, _ORDER, _BLOCKING = "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_LAUNCH_BLOCKING"


class CudaSetup(NamedTuple):
    selection: Selection
    hidden: bool | None
    launch_blocking: bool | None
    opened: bool
    context: bool


def read_setup(pid: int, mapped: Collection[str]) -> CudaSetup:
    variables = procfs.environment(pid, (_VISIBLE, _ORDER, _BLOCKING))
    visible = visible_devices(variables.get(_VISIBLE)) if variables else None
    devices = [found for path in mapped if (found := _GPU_DEVICE.search(path))]
    return CudaSetup(
        Selection(
            visible,
            pci_order=bool(variables and variables.get(_ORDER) == "PCI_BUS_ID"),
            minors={int(each["minor"]) for each in devices if each["minor"]},
        ),
        hidden=None if variables is None else visible == (),
        launch_blocking=None if variables is None else variables.get(_BLOCKING) == "1",
        opened=bool(devices),
        context=any(each["context"] for each in devices),
    )


def has_context(pid: int) -> bool | None:
    maps = procfs.read(f"/proc/{pid}/maps")
    return None if maps is None else "/dev/nvidia-uvm" in maps


def visible_devices(variable: str | None) -> tuple[str, ...] | None:
    """CUDA's list ends at its first invalid entry, so "", "-1" and "none" all hide every GPU."""
    if variable is None:
        return None
    return tuple(takewhile(_DEVICE_NAME.fullmatch, map(str.strip, variable.split(","))))


@cache
def driver_version() -> str | None:
    found = re.search(r"[0-9.]{1,20}", procfs.read("/sys/module/nvidia/version") or "")
    return found[0] if found else None
