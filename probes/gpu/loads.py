"""How much of the time a card ran kernels, in all and for each process."""

import queue
import statistics
import threading
import time
from collections import defaultdict

import pynvml

from trainmon.probes.clock import now
from trainmon.probes.gpu.nvml import Device
from trainmon.probes.guard import Repeated, drain

LoadReading = tuple[float, float]
"""When its period ended, and the load."""

_POLL_INTERVAL = 0.2
"""NVML averages load over as little as 1/6 s, so one reading a tick would miss most of it."""
_MICROSECONDS = 1_000_000
_LOOK_BACK = 1.0


def _not_ahead(stamp: int) -> int:
    """NVML stamps by the time of day. Once that is set back, no sample would count as new."""
    ahead = stamp / _MICROSECONDS > time.time() + _LOOK_BACK
    return int((time.time() - _LOOK_BACK) * _MICROSECONDS) if ahead else stamp


class Loads:
    def __init__(self, device: Device, stop: threading.Event) -> None:
        self._device, self._stop = device, stop
        self._seen = self._seen_by_process = int((time.time() - _LOOK_BACK) * _MICROSECONDS)
        self._polled: queue.SimpleQueue[LoadReading] = queue.SimpleQueue()
        self._poller: Repeated | None = None

    def take(self, closely: bool) -> list[LoadReading]:
        """A card without a buffer is polled between ticks, once it is watched `closely`."""
        readings = self._buffered() or list(drain(self._polled)) or self._current()
        if closely and readings and "Samples" in self._device.lacks and self._poller is None:
            self._poller = Repeated("GPU load", self._poll, self._stop)
        return readings

    def by_process(self) -> dict[int, float] | None:
        """It leaves out the processes that ran nothing."""
        self._seen_by_process = _not_ahead(self._seen_by_process)
        samples = self._device.get("ProcessUtilization", self._seen_by_process, nothing=[])
        if samples is None:
            return None
        shares = defaultdict(list)
        for sample in samples:
            if sample.pid and sample.smUtil <= 100:  # Drivers pad the list with junk.
                shares[sample.pid].append(sample.smUtil / 100)
                self._seen_by_process = max(self._seen_by_process, sample.timeStamp)
        return {pid: statistics.fmean(each) for pid, each in shares.items()}

    def _buffered(self) -> list[LoadReading]:
        self._seen = _not_ahead(self._seen)
        _, samples = self._device.get(
            "Samples", pynvml.NVML_GPU_UTILIZATION_SAMPLES, self._seen
        ) or (None, ())
        fresh = sorted(
            (s.timeStamp, s.sampleValue.uiVal) for s in samples if s.timeStamp > self._seen
        )
        self._seen = fresh[-1][0] if fresh else self._seen
        to_boot_clock = now() - time.time()
        return [(stamp / _MICROSECONDS + to_boot_clock, min(100, n) / 100) for stamp, n in fresh]

    def _current(self) -> list[LoadReading]:
        rates = self._device.get("UtilizationRates")
        return [] if rates is None else [(now(), min(100, rates.gpu) / 100)]

    def _poll(self) -> float:
        for reading in self._current():
            self._polled.put(reading)
        return _POLL_INTERVAL
