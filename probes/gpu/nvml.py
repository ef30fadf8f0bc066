"""NVML's calls, with None for whatever a card, a driver or a binding lacks."""

from typing import Any

import pynvml

from trainmon.probes.gpu.cuda import driver_version
from trainmon.probes.guard import Unavailable

_INIT_FAILURES = {
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND: "No NVIDIA driver on this host.",
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: "The NVIDIA driver is installed but not loaded.",
    pynvml.NVML_ERROR_NO_PERMISSION: "This user may not open the NVIDIA devices.",
}
_FOR_GOOD = (pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)


class Lost(Exception):
    """The card has fallen off the bus."""


def start() -> int:
    """The number of cards."""
    try:
        pynvml.nvmlInit()
        return int(pynvml.nvmlDeviceGetCount())
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH:
            raise Unavailable(_mismatch()) from error
        reason = _INIT_FAILURES.get(error.value, f"NVML did not start: {error}.")
        raise Unavailable(reason) from error


def _mismatch() -> str:
    loaded = f" ({version})" if (version := driver_version()) else ""
    return (
        f"The NVIDIA library and the loaded driver{loaded} differ in version, as after an upgrade. "
        "Put a library of the driver's version on LD_LIBRARY_PATH, or reboot after the job."
    )


def call(name: str, *arguments: Any) -> Any:
    """`name` is without its `nvml` prefix."""
    return _attempt(name, arguments)[0]


def succeeds(name: str, *arguments: Any) -> bool:
    """For a call that has no answer."""
    return bool(_attempt(name, arguments)[1] == pynvml.NVML_SUCCESS)


def _attempt(name: str, arguments: tuple[Any, ...]) -> tuple[Any, int]:
    if (function := getattr(pynvml, f"nvml{name}", None)) is None:
        return None, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND
    try:
        return function(*arguments), pynvml.NVML_SUCCESS
    except pynvml.NVMLLibraryMismatchError:
        return None, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_GPU_IS_LOST:
            raise Lost from error
        return None, error.value


class Device:
    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self.lacks: set[str] = set()
        """The calls that it will never answer, and so is not asked again."""

    def get(self, name: str, *arguments: Any, nothing: Any = None) -> Any:
        """`nvmlDeviceGet<name>`. `nothing` stands for NOT_FOUND, which says "no news"."""
        if name in self.lacks:
            return None
        answer, status = _attempt(f"DeviceGet{name}", (self.handle, *arguments))
        if status in _FOR_GOOD:
            self.lacks.add(name)
        return nothing if status == pynvml.NVML_ERROR_NOT_FOUND else answer

    def first(self, *names: str) -> Any:
        """For a call that older drivers know by another name."""
        return next((found for name in names if (found := self.get(name)) is not None), None)
