"""The panels with history: steps, GPU, CPU and disk."""

from textual.content import Content

from trainmon.render import gpu_wording, wording
from trainmon.render.charts import Chart, ChartName, charts_of
from trainmon.schema.report import Report
from trainmon.tui.chart import braille_rows, columns_of, means
from trainmon.tui.panel import Panel
from trainmon.tui.text import FIGURE, LABEL
from trainmon.units import number, offset, percent, size, speed, timespan


class Gauge(Panel):
    def __init__(self, name: ChartName) -> None:
        super().__init__()
        self.add_class(name)
        self._name_of_chart = name
        self._chart: Chart | None = None

    def show(self, report: Report) -> None:
        self._chart = charts_of(report).get(self._name_of_chart)
        self.display = self._chart is not None
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        if self._chart is None:
            return []
        scale, span = f"0-{self._chart.top_label}", f", last {offset(2 * width)}"
        self.entitle(self._chart.title, scale + span * (len(scale + span) + 2 <= width))
        facts = _packed(_facts(self._name_of_chart, report), width)[: 1 if height < 7 else 2]
        values = means(self._chart.values, columns_of(report.history, 1, 2 * width))
        rows = braille_rows(values, self._chart.top, width, height - 1 - len(facts))
        return [
            Content.styled(self._chart.figure, FIGURE),
            *(Content.styled(fact, LABEL) for fact in facts),
            *(Content.styled(row, f"${self._name_of_chart}") for row in rows),
        ]


def _facts(name: ChartName, report: Report) -> list[str]:
    gpu, cpu, io = report.main_gpu, report.cpu, report.io
    if name == "steps":
        return _pace(report)
    if name == "gpu" and gpu:
        readings = (gpu_wording.power(gpu), gpu_wording.temperature(gpu), gpu_wording.clock(gpu))
        facts = (gpu_wording.tie(gpu), size(gpu.memory_used_bytes), *readings, gpu.name)
        return list(filter(None, facts))
    if name == "cpu" and cpu:
        return [f"host has {cpu.host_cores}"] if cpu.host_cores else [""]
    if name == "disk":
        return [
            f"net {speed(io.network_in_bytes_per_second)}",
            f"busy {percent(io.disk_busy)}",
            f"write {speed(io.disk_write_bytes_per_second)}",
        ]
    return [""]


def _pace(report: Report) -> list[str]:
    steps, epoch, loader = report.steps, report.epoch, report.loader
    facts = []
    if report.validation and (left := report.validation.seconds_left) is not None:
        facts.append(f"validation ends in {timespan(left)}")
    if steps is None:
        return facts or ["no counter seen"]
    if epoch and epoch.seconds_left is not None:
        facts.append(f"epoch ends in {timespan(epoch.seconds_left)}")
    facts += (f"{number(rate)} {unit}/s" for unit, rate in wording.other_rates(steps).items())
    if (run := report.run) and run.epoch and run.epochs:
        facts.append(wording.so_far("epoch", run.epoch, run.epochs))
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
