"""The panels with history: steps, loss, GPU, CPU and disk."""

import math
from typing import Literal

from textual.content import Content

from trainmon.render import gpu_wording, wording
from trainmon.render.charts import Chart, charts_of
from trainmon.render.run_charts import RunChart, loss_chart, run_span, speed_chart
from trainmon.schema.report import Report
from trainmon.tui.chart import braille_rows, columns_of, means, run_heights, run_step
from trainmon.tui.panel import Panel
from trainmon.tui.text import FIGURE, LABEL
from trainmon.units import number, offset, percent, scalar, size, speed, timespan

GaugeName = Literal["steps", "loss", "gpu", "cpu", "disk"]
_MARK = "┊"  # Where watching began.
_LINES_A_FACT = 4  # A line of facts is added for so many of height, so the chart keeps most.


def gauges_of(report: Report) -> dict[GaugeName, Chart | RunChart]:
    """Those with something to show, the most telling first. An idle disk has nothing."""
    charts = charts_of(report)
    gauges: dict[GaugeName, Chart | RunChart | None] = {
        "steps": speed_chart(report) or charts["steps"],
        "loss": loss_chart(report),
        "gpu": charts.get("gpu"),
        "cpu": charts["cpu"],
        "disk": charts["disk"] if charts["disk"].has_traffic else None,
    }
    return {name: chart for name, chart in gauges.items() if chart}


class Gauge(Panel):
    chart: Chart | RunChart | None = None

    def __init__(self, name: GaugeName) -> None:
        super().__init__()
        self.add_class(name)
        self._subject = name

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        if (chart := self.chart) is None:
            return []
        facts = _packed([chart.figure, *_facts(self._subject, report)], width)
        first, *more = facts[: 1 + height // _LINES_A_FACT]
        lines = [
            Content.assemble((chart.figure, FIGURE), (first.removeprefix(chart.figure), LABEL)),
            *(Content.styled(each, LABEL) for each in more),
        ]
        if isinstance(chart, RunChart):
            return lines + self._whole_run(chart, report, width, height - len(lines))
        self._describe(chart.title, width, f"0-{chart.top_label}", f"last {offset(2 * width)}")
        values = means(chart.values, columns_of(report.history, 1, 2 * width))
        rows = braille_rows(values, chart.top, width, height - len(lines))
        return lines + [Content.styled(row, f"${self._subject}") for row in rows]

    def _whole_run(self, chart: RunChart, report: Report, width: int, height: int) -> list[Content]:
        start, end = run_span(report)
        # Without a past it starts on the other charts' axis, of a second a column.
        step = run_step(end - start if start < 0 else max(end - start, 2 * width - 1), 2 * width)
        rows = braille_rows(run_heights(chart, end, step, 2 * width), 1, width, height)
        span, colour = f"last {timespan(2 * width * step)}", f"${self._subject}"
        scale = chart.scale if chart.bottom else f"0-{scalar(chart.top)}{chart.unit}"
        if start >= 0:
            self._describe(chart.title, width, scale, span)
            return [Content.styled(row, colour) for row in rows]
        watched = f"watched {timespan(max(0.0, end))}"
        self._describe(chart.title, width, scale, timespan(end - start), watched)
        # In place of the last cell that is all past, so that it hides nothing that was watched.
        at = max(0, width - 2 - math.floor(max(0.0, end) / step) // 2)
        return [
            Content.assemble((row[:at], colour), (_MARK, FIGURE), (row[at + 1 :], colour))
            for row in rows
        ]

    def _describe(self, title: str, width: int, *notes: str) -> None:
        """With as many of the notes as the border holds."""
        kept = list(notes)
        while kept[1:] and len(", ".join(kept)) + 2 > width:
            kept.pop()
        self.entitle(title, ", ".join(kept))


def _facts(name: GaugeName, report: Report) -> list[str]:
    gpu, cpu, io = report.main_gpu, report.cpu, report.io
    if name == "steps":
        return _pace(report)
    if name == "loss":
        return _learning(report)
    if name == "gpu" and gpu:
        readings = (gpu_wording.power(gpu), gpu_wording.temperature(gpu), gpu_wording.clock(gpu))
        facts = (gpu_wording.tie(gpu), size(gpu.memory_used_bytes), *readings, gpu.name)
        return list(filter(None, facts))
    if name == "cpu" and cpu:
        return [f"host has {cpu.host_cores}"] if cpu.host_cores else []
    if name == "disk":
        return [
            f"net {speed(io.network_in_bytes_per_second)}",
            f"busy {percent(io.disk_busy)}",
            f"write {speed(io.disk_write_bytes_per_second)}",
        ]
    return []


def _learning(report: Report) -> list[str]:
    facts = [] if report.learning_rate is None else [f"lr {scalar(report.learning_rate)}"]
    if report.loss and report.loss.name != "loss":
        facts.append(report.loss.name)
    return facts


def _pace(report: Report) -> list[str]:
    steps, epoch, loader = report.steps, report.epoch, report.loader
    facts = []
    if steps is None:
        return ["no counter seen"]
    if epoch and epoch.seconds_left is not None:
        facts.append(f"epoch ends in {timespan(epoch.seconds_left)}")
    facts += (f"{number(rate)} {unit}/s" for unit, rate in wording.other_rates(steps).items())
    if loader and loader.batch_size:
        facts.append(f"batch {loader.batch_size}")
    return [*facts, wording.STEP_SOURCES[steps.source]]


def _packed(facts: list[str], width: int) -> list[str]:
    lines = facts[:1]
    for fact in facts[1:]:
        if len(lines[-1]) + 2 + len(fact) <= width:
            lines[-1] += f"  {fact}"
        else:
            lines.append(fact)
    return lines
