"""The overview's lines on the run's progress and next pause, and its figures without a chart."""

from collections.abc import Collection, Iterator

from textual.content import Content

from trainmon.render import outlook_wording
from trainmon.schema.pace import Epoch
from trainmon.schema.report import Kind, Report
from trainmon.tui.gauges import GaugeName
from trainmon.tui.panel import Panel
from trainmon.tui.text import FIGURE, LABEL, WARNING, short_place
from trainmon.units import cores_used, counted, percent, scalar, speed, timespan

_LEAD = 5  # "Next" and a space.
_SHORTEST_BAR, _LONGEST_BAR = 5, 40  # A mark is then a fifth of the run, or 2.5%.
_BETWEEN = "   "


class OutlookPanel(Panel):
    charted: Collection[GaugeName] = ()
    """Those that have a panel of their own."""

    def lines(self, report: Report, width: int, height: int) -> list[Content]:
        first_figures = figure_lines(report, self.charted, width, 1)
        ahead = lines_ahead(report, width)[: max(0, height - len(first_figures))]
        return ahead + figure_lines(report, self.charted, width, height - len(ahead))


def lines_ahead(report: Report, width: int) -> list[Content]:
    """The run's progress and the next pause, where they are known."""
    rows = {"Run": _progress(report, width - _LEAD), "Next": _next_pause(report, width - _LEAD)}
    return [Content.styled(name.ljust(_LEAD), LABEL) + row for name, row in rows.items() if row]


def figure_lines(
    report: Report, charted: Collection[GaugeName], width: int, most: int
) -> list[Content]:
    """Each figure goes in the first line that has room for it."""
    lines: list[Content] = []
    for name, text, style in _figures(report, charted):
        item = Content.assemble((f"{name} ", LABEL), (text, style))
        room = width - len(_BETWEEN) - item.cell_length
        at = next((at for at, line in enumerate(lines) if line.cell_length <= room), None)
        if at is not None:
            lines[at] += Content(_BETWEEN) + item
        elif len(lines) < most:
            lines.append(item)
    return lines


def _figures(report: Report, charted: Collection[GaugeName]) -> Iterator[tuple[str, str, str]]:
    """The name, text and style of each, the most telling first."""
    if "loss" not in charted:
        if report.loss:
            yield "Loss", outlook_wording.loss_figure(report.loss), _style(report, "diverged")
        if report.learning_rate is not None:
            yield "lr", scalar(report.learning_rate), FIGURE
    if report.memory:
        yield "Memory", outlook_wording.memory(report.memory), _style(report, "memory_pressure")
    if "gpu" not in charted and (gpu := report.main_gpu):
        yield gpu.label, f"{percent(gpu.load)} load", FIGURE
    if "cpu" not in charted and (cpu := report.cpu):
        yield "CPU", f"{cores_used(cpu.used_cores)} of {counted(cpu.allowed_cores, 'core')}", FIGURE
    if "disk" not in charted:
        yield "Disk read", speed(report.io.disk_read_bytes_per_second), FIGURE


def _style(report: Report, kind: Kind) -> str:
    return f"bold {WARNING}" if any(each.kind == kind for each in report.findings) else FIGURE


def _progress(report: Report, width: int) -> Content:
    """What room the times leave goes to the counts, and then to the bar."""
    run, share = report.run, outlook_wording.share_done(report)
    counts = outlook_wording.run_counts(run) if run else []
    times = outlook_wording.run_times(run) if run else []
    if share is None and report.epoch:
        counts += _within_the_epoch(report.epoch)
    # Rounded down, so that only a finished run is at 100%.
    done = [] if share is None else [Content.styled(f"{int(100 * share)}%", FIGURE)]
    left = [Content.styled(", ".join(times), _style(report, "time_limit"))] if times else []
    line = Content("  ").join([*done, *map(Content, counts), *left])
    while counts and line.cell_length > width:
        counts.pop()
        line = Content("  ").join([*done, *map(Content, counts), *left])
    length = min(_LONGEST_BAR, width // 4, width - line.cell_length - 1)
    if share is None or length < _SHORTEST_BAR:
        return line
    full = int(share * length)
    return Content.assemble(("━" * full, "$steps"), ("─" * (length - full), "$line"), " ", line)


def _within_the_epoch(epoch: Epoch) -> Iterator[str]:
    """For a run whose own length is not known."""
    if epoch.step is not None:
        yield outlook_wording.so_far("step", epoch.step, epoch.steps)
    if epoch.seconds_left is not None:
        yield f"epoch ends in {timespan(epoch.seconds_left)}"


def _next_pause(report: Report, width: int) -> Content:
    """Those after it too, while they fit."""
    if (under_way := report.validation) and not report.window.job_ended:
        text = f"validating now, {outlook_wording.so_far('batch', under_way.step, under_way.steps)}"
        if under_way.seconds_left is not None:
            text += f", {timespan(under_way.seconds_left)} left"
        return Content(text)
    if not report.upcoming:
        return Content()
    first, *later = report.upcoming
    place = str(first.location)
    extra = len(outlook_wording.pause(first)) - width
    line = Content(outlook_wording.pause(first, short_place(place, len(place) - extra)))
    for each in later:
        more = Content.styled(f"; then {outlook_wording.pause(each)}", LABEL)
        if line.cell_length + more.cell_length > width:
            break
        line += more
    return line
