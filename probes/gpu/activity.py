"""The performance counters (GPM) of Hopper and later cards. They do not lock out a profiler."""

import math
from typing import Any, NamedTuple

import pynvml

from trainmon.probes.clock import now
from trainmon.probes.gpu.nvml import Device, call

_MIB = 1 << 20
_SHORTEST_PERIOD, _LONGEST_PERIOD = 0.1, 5.0


class GpuActivity(NamedTuple):
    """Means since the last reading."""

    load: float | None = None
    sm: float | None = None
    tensor: float | None = None
    pcie_sent: float | None = None
    pcie_received: float | None = None


_METRICS = (
    (pynvml.NVML_GPM_METRIC_GRAPHICS_UTIL, 0.01),
    (pynvml.NVML_GPM_METRIC_SM_UTIL, 0.01),
    (pynvml.NVML_GPM_METRIC_ANY_TENSOR_UTIL, 0.01),
    (pynvml.NVML_GPM_METRIC_PCIE_TX_PER_SEC, _MIB),
    (pynvml.NVML_GPM_METRIC_PCIE_RX_PER_SEC, _MIB),
)
"""For each field of Activity, its id and its unit."""


class ActivityMeter:
    def __init__(self, card: Device, instance: int | None) -> None:
        self._card, self._instance = card, instance
        support = call("GpmQueryDeviceSupport", card.handle)
        supported = support is not None and support.isSupportedDevice
        self._samples = [call("GpmSampleAlloc") for _ in range(2)] if supported else [None]
        self._sampled = -math.inf

    def read(self) -> GpuActivity:
        if not all(self._samples) or now() - self._sampled < _SHORTEST_PERIOD:
            return GpuActivity()
        earlier, later = self._samples
        if self._instance is None:
            taken = call("GpmSampleGet", self._card.handle, later)
        else:
            taken = call("GpmMigSampleGet", self._card.handle, self._instance, later)
        if taken is None:
            return GpuActivity()
        self._samples.reverse()
        before, self._sampled = self._sampled, now()
        return _between(earlier, later) if now() - before < _LONGEST_PERIOD else GpuActivity()


def _between(earlier: Any, later: Any) -> GpuActivity:
    request = pynvml.c_nvmlGpmMetricsGet_t()
    request.version, request.numMetrics = pynvml.NVML_GPM_METRICS_GET_VERSION, len(_METRICS)
    request.sample1, request.sample2 = earlier, later
    for metric, (identifier, _) in zip(request.metrics, _METRICS, strict=False):
        metric.metricId = identifier
    if call("GpmMetricsGet", request) is None:
        return GpuActivity()
    return GpuActivity(
        *(
            None
            if each.nvmlReturn or not math.isfinite(each.value)
            else round(each.value * unit, 3)
            for each, (_, unit) in zip(request.metrics, _METRICS, strict=False)
        )
    )
