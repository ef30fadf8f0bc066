"""What the charts show and on which scale, for the screen and the HTML report alike."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from trainmon.schema.report import Kind, Report
from trainmon.units import UNKNOWN, cores_used, counted, number, percent, speed

ChartName = Literal["steps", "gpu", "cpu", "disk", "write", "network"]
_WORTH_A_LANE = 1e6


class Chart(NamedTuple):
    """Scales start at zero, so that a steady load does not look like none."""

    title: str
    values: Sequence[float | None]
    top: float
    top_label: str
    figure: str
    """The mean over the report's window."""
    unit: str

    @property
    def has_traffic(self) -> bool:
        """For a chart of bytes: whether it ever had enough to be worth its room."""
        return self.top > _WORTH_A_LANE


def charts_of(report: Report) -> dict[ChartName, Chart]:
    history, cpu, gpu = report.history, report.cpu, report.main_gpu
    cores = cpu.allowed_cores if cpu else 1
    charts: dict[ChartName, Chart] = {
        "steps": _steps(report, [p.steps_per_second for p in history])
    }
    if gpu:
        loads = [point.gpu_load for point in history]
        charts["gpu"] = Chart(gpu.label, loads, 1, "100%", f"{percent(gpu.load)} load", "share")
    charts["cpu"] = Chart(
        "CPU",
        [point.used_cores for point in history],
        cores,
        counted(cores, "core") if cpu else UNKNOWN,
        f"{cores_used(cpu.used_cores)} of {counted(cores, 'core')}" if cpu else UNKNOWN,
        "cores",
    )
    reads = [point.disk_read_bytes_per_second for point in history]
    charts["disk"] = _traffic("Disk read", reads, report.io.disk_read_bytes_per_second)
    return charts


def lanes_of(report: Report) -> dict[ChartName, Chart]:
    """For one time axis: a step rate that follows each stall, and all I/O that there is."""
    history, io, lanes = report.history, report.io, charts_of(report)
    if any(point.momentary_steps_per_second is not None for point in history):
        lanes["steps"] = _steps(report, [point.momentary_steps_per_second for point in history])
    writes = [point.disk_write_bytes_per_second for point in history]
    received = [point.network_in_bytes_per_second for point in history]
    more: dict[ChartName, Chart] = {
        "write": _traffic("Disk write", writes, io.disk_write_bytes_per_second),
        "network": _traffic("Network in", received, io.network_in_bytes_per_second),
    }
    return lanes | {name: chart for name, chart in more.items() if chart.has_traffic}


def stall_runs(stalls: Sequence[Kind | None]) -> list[tuple[Kind, int, int]]:
    """Each run of one kind, with its first index and its length."""
    runs, at = [], 0
    for kind, group in groupby(stalls):
        length = len(list(group))
        runs += [(kind, at, length)] if kind else []
        at += length
    return runs


def _steps(report: Report, rates: Sequence[float | None]) -> Chart:
    top = round_top(rates, 0.1)
    figure = f"{number(report.steps.per_second)} steps/s" if report.steps else UNKNOWN
    return Chart("Steps", rates, top, f"{top:g}/s", figure, "a second")


def _traffic(title: str, rates: Sequence[float | None], mean: float | None) -> Chart:
    top = round_top(rates, _WORTH_A_LANE)
    return Chart(title, rates, top, speed(top).replace(".0 ", " "), speed(mean), "bytes a second")


def round_top(values: Sequence[float | None], least: float) -> float:
    highest = max([least, *filter(None, values)])
    decade = 10.0 ** math.floor(math.log10(highest))
    return next(step * decade for step in (1, 2, 3, 5, 7, 10, 20) if step * decade >= highest)
