"""The errors that the driver raises for a card."""

import contextlib

import pynvml

from trainmon.probes.gpu.meanings import error_of
from trainmon.probes.gpu.nvml import Device, Lost, call, succeeds
from trainmon.schema.gpu import GpuError

_MOST_A_TICK = 16
_WHOLE_CARD = 0xFFFFFFFF


class XidLog:
    """The driver delivers only those raised after this was made."""

    def __init__(self, card: Device, instance: int | None) -> None:
        self._instance = instance
        self._seen: dict[int, None] = {}
        events, mask = call("EventSetCreate"), pynvml.nvmlEventTypeXidCriticalError
        registered = events and succeeds("DeviceRegisterEvents", card.handle, mask, events)
        self._events = events if registered else None

    def forget(self) -> None:
        self._seen = {}

    def read(self) -> tuple[GpuError, ...] | None:
        if self._events is None:
            return None
        with contextlib.suppress(Lost):
            for _ in range(_MOST_A_TICK):
                if (event := call("EventSetWait_v2", self._events, 0)) is None:
                    break
                if self._instance is None or event.gpuInstanceId in (self._instance, _WHOLE_CARD):
                    self._seen[event.eventData] = None
        return tuple(map(error_of, self._seen))
