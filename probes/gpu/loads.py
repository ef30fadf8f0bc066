"""How much of the time a card ran kernels, in all and for each process."""

import queue
import threading
from collections import Counter, defaultdict

import pynvml

from trainmon.probes.clock import now
from trainmon.probes.gpu.nvml import Device
from trainmon.probes.gpu.samples import LoadReading, SampleBuffer, not_ahead
from trainmon.probes.guard import Repeated, drain

_POLL_INTERVAL = 0.2
"""NVML averages load over as little as 1/6 s, so one reading a tick would miss most of it."""


class Loads:
    def __init__(self, device: Device, stop: threading.Event) -> None:
        self._device, self._stop = device, stop
        self._buffer = SampleBuffer()
        self._seen_by_process: int | None = None
        self._polled: queue.SimpleQueue[LoadReading] = queue.SimpleQueue()
        self._poller: Repeated | None = None

    def take(self, closely: bool) -> list[LoadReading]:
        """A card without a buffer is polled between ticks, once it is watched `closely`."""
        kind, since = pynvml.NVML_GPU_UTILIZATION_SAMPLES, self._buffer.since
        if answer := self._device.get("Samples", kind, since, nothing=(None, ())):
            samples = [
                (each.timeStamp, min(100, each.sampleValue.uiVal) / 100) for each in answer[1]
            ]
            return self._buffer.readings(samples, now(), self._current)
        readings = list(drain(self._polled)) or self._current()
        if closely and readings and "Samples" in self._device.lacks and self._poller is None:
            self._poller = Repeated("GPU load", self._poll, self._stop)
        return readings

    def by_process(self) -> dict[int, float] | None:
        """It leaves out the processes that ran nothing. Only the ratios can be trusted."""
        earlier = self._seen_by_process
        since = not_ahead(earlier or 0)
        answer = self._device.get("ProcessUtilization", since, nothing=[])
        if answer is None:
            return None
        samples = [each for each in answer if each.pid and each.smUtil <= 100]  # The rest is junk.
        self._seen_by_process = max([since, *(each.timeStamp for each in samples)])
        if earlier is None:
            return None  # They may be of any age.
        sums: dict[int, float] = defaultdict(float)
        for sample in samples:
            sums[sample.pid] += sample.smUtil / 100
        # A driver may give each process a mean, or credit each of the card's samples to one.
        most = max(Counter(each.pid for each in samples).values(), default=1)
        return {pid: round(each / max(most, sum(sums.values())), 3) for pid, each in sums.items()}

    def _current(self) -> list[LoadReading]:
        rates = self._device.get("UtilizationRates")
        return [] if rates is None else [(now(), min(100, rates.gpu) / 100)]

    def _poll(self) -> float:
        for reading in self._current():
            self._polled.put(reading)
        return _POLL_INTERVAL
