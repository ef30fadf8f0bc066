"""Reads one card, or one MIG instance of a card."""

import os
import threading
from collections.abc import Mapping
from typing import Any

import pynvml
from msgspec.structs import replace

from trainmon.probes.clock import now
from trainmon.probes.gpu.activity import ActivityMeter, GpuActivity
from trainmon.probes.gpu.loads import Loads
from trainmon.probes.gpu.meanings import clock_reasons
from trainmon.probes.gpu.memory import read_memory
from trainmon.probes.gpu.nvml import Device, Lost
from trainmon.probes.gpu.xids import XidLog
from trainmon.probes.masking.patterns import printable
from trainmon.schema.gpu import Gpu, GpuError, GpuProcess, Pcie, Trouble

_ALL_LINKS = 0xFFFFFFFF
_NVLINK_COUNTERS = [
    (pynvml.NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, _ALL_LINKS),
    (pynvml.NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, _ALL_LINKS),
]
_KIB = 1024
_LOOKS = 3


class GpuReader:
    """An instance has its own memory and processes. Power, clocks and links are its card's."""

    def __init__(self, index: int, card: Device, own: Device, stop: threading.Event) -> None:
        self.card, self._own = card, own
        self.identity = Gpu(
            index=index,
            uuid=printable(own.get("UUID") or f"index-{index}"),
            name=printable(own.get("Name") or "NVIDIA GPU"),
            clock_max=card.get("MaxClockInfo", pynvml.NVML_CLOCK_SM),
            minor=card.get("MinorNumber"),
            instance=None if own is card else own.get("GpuInstanceId"),
        )
        self.processes = self._processes()
        self._link_max = card.get("MaxPcieLinkGeneration"), card.get("MaxPcieLinkWidth")
        self._loads = Loads(own, stop)
        self._meter = ActivityMeter(card, self.identity.instance)
        self.xids = XidLog(card, self.identity.instance)
        self._errors: tuple[GpuError, ...] | None = None

    def read(self, closely: bool) -> Gpu:
        """Only a card that may be the job's is read `closely`: that takes far longer."""
        self._errors = self.xids.read()
        try:
            self.processes = self._processes()
            gpu = self._overview(closely)
            return self._in_detail(gpu) if closely else gpu
        except Lost:
            return self.unread("lost")

    def unread(self, trouble: Trouble) -> Gpu:
        return replace(
            self.identity, processes=self.processes, errors=self._errors, trouble=trouble
        )

    def _overview(self, closely: bool) -> Gpu:
        card, memory = self.card, read_memory(self._own, self.processes)
        readings = self._loads.take(closely)
        return replace(
            self.identity,
            loads=tuple(load for _, load in readings),
            load_times=tuple(round(time, 3) for time, _ in readings),
            memory_used=memory.used,
            memory_total=memory.total,
            memory_reserved=memory.reserved,
            memory_unlisted=memory.unlisted,
            power=_scaled(card.get("PowerUsage"), 0.001),
            power_limit=_scaled(card.get("EnforcedPowerLimit"), 0.001),
            clock=card.get("ClockInfo", pynvml.NVML_CLOCK_SM),
            temperature=card.get("Temperature", pynvml.NVML_TEMPERATURE_GPU),
            processes=self.processes,
            errors=self._errors,
        )

    def _in_detail(self, gpu: Gpu) -> Gpu:
        activity = self._meter.read()
        if not gpu.loads and activity.load is not None:  # MIG has no other source.
            gpu = replace(gpu, loads=(min(1.0, activity.load),), load_times=(round(now(), 3),))
        received, sent = map(_counter, self.card.get("FieldValues", _NVLINK_COUNTERS) or [None] * 2)
        return replace(
            gpu,
            processes=_with_loads(gpu.processes, self._loads.by_process()),
            clock_reasons=clock_reasons(
                self.card.first("CurrentClocksEventReasons", "CurrentClocksThrottleReasons")
            ),
            pcie=self._pcie(activity),
            nvlink_received=received,
            nvlink_sent=sent,
            sm_activity=activity.sm,
            tensor_activity=activity.tensor,
            energy=_scaled(self.card.get("TotalEnergyConsumption"), 0.001),
        )

    def _pcie(self, activity: GpuActivity) -> Pcie:
        received, sent = activity.pcie_received, activity.pcie_sent
        if received is None or sent is None:
            received, sent = self._traffic()
        return Pcie(
            self.card.get("CurrPcieLinkGeneration"),
            self.card.get("CurrPcieLinkWidth"),
            *self._link_max,
            received,
            sent,
        )

    def _traffic(self) -> tuple[float | None, float | None]:
        """In and out, by turns. Each look waits for 20 ms, which is less than most steps."""
        ways = pynvml.NVML_PCIE_UTIL_RX_BYTES, pynvml.NVML_PCIE_UTIL_TX_BYTES
        rates = [self.card.get("PcieThroughput", way) for way in ways * _LOOKS]
        if None in rates:
            return None, None
        return _KIB * sum(rates[::2]) / _LOOKS, _KIB * sum(rates[1::2]) / _LOOKS

    def _processes(self) -> tuple[GpuProcess, ...] | None:
        # Drivers before 510 have only the older call.
        listed = self._own.first("ComputeRunningProcesses_v3", "ComputeRunningProcesses_v2")
        if listed is None:
            return None
        return tuple(
            GpuProcess(each.pid, each.usedGpuMemory, os.path.exists(f"/proc/{each.pid}"))
            for each in listed
        )


def _scaled(value: int | None, unit: float) -> float | None:
    return None if value is None else round(value * unit, 3)


def _counter(field: Any) -> int | None:
    return None if field is None or field.nvmlReturn else int(field.value.ullVal) * _KIB


def _with_loads(
    processes: tuple[GpuProcess, ...] | None, loads: Mapping[int, float] | None
) -> tuple[GpuProcess, ...] | None:
    """Some drivers give container PIDs in one list and host PIDs in the other."""
    if processes is None or loads is None:
        return processes
    if {pid for pid, load in loads.items() if load} - {each.pid for each in processes}:
        return processes
    return tuple(replace(each, load=loads.get(each.pid, 0.0)) for each in processes)
