"""What the charts show and on which scale, for the screen and the HTML report alike."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from trainmon.records.report import Report
from trainmon.units import UNKNOWN, counted, number, percent, speed

ChartName = Literal["steps", "gpu", "cpu", "disk"]


class Chart(NamedTuple):
    """Scales start at zero, so that a steady load does not look like none."""

    title: str
    values: Sequence[float | None]
    top: float
    top_label: str
    figure: str
    """The mean over the report's window."""


def charts_of(report: Report) -> dict[ChartName, Chart]:
    history, cpu, gpu = report.history, report.cpu, report.main_gpu
    rates = [point.steps_per_second for point in history]
    reads = [point.disk_read_bytes_per_second for point in history]
    top_rate, top_read = _round_top(rates, 0.1), _round_top(reads, 1e6)
    cores = cpu.allowed_cores if cpu else 1
    charts: dict[ChartName, Chart] = {
        "steps": Chart(
            "Steps",
            rates,
            top_rate,
            f"{top_rate:g}/s",
            f"{number(report.steps.per_second)} steps/s" if report.steps else UNKNOWN,
        )
    }
    if gpu:
        loads = [point.gpu_load for point in history]
        charts["gpu"] = Chart(gpu.label, loads, 1, "100%", f"{percent(gpu.load)} load")
    charts["cpu"] = Chart(
        "CPU",
        [point.used_cores for point in history],
        cores,
        counted(cores, "core") if cpu else UNKNOWN,
        f"{number(cpu.used_cores)} of {counted(cores, 'core')}" if cpu else UNKNOWN,
    )
    read = speed(report.io.disk_read_bytes_per_second)
    charts["disk"] = Chart("Disk", reads, top_read, speed(top_read), f"{read} read")
    return charts


def _round_top(values: Sequence[float | None], least: float) -> float:
    highest = max([least, *filter(None, values)])
    decade = 10.0 ** math.floor(math.log10(highest))
    return next(step * decade for step in (1, 2, 5, 10, 20) if step * decade >= highest)
