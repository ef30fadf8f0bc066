"""The worker table and the hot lines."""

from collections.abc import Iterator

from textual.content import Content

from trainmon.records.report import HotLine, Report
from trainmon.report import wording
from trainmon.tui.panel import CODE, FIGURE, LABEL, Panel
from trainmon.units import counted, percent, size, speed

_ROOM_BESIDE_RANKS = 150
# In order of importance: a narrow table drops columns from the right.
_COLUMNS = (("", 7), ("PID", 8), ("CPU", 5), ("queued", 7), ("memory", 8), ("reads", 10))


class WorkerTable(Panel):
    def show(self, report: Report) -> None:
        self.display = not report.ranks
        workers = sum(row.role == "worker" for row in report.processes)
        self.border_title = (
            f"Trainer and {counted(workers, 'worker')}" if workers else "Trainer, no workers"
        )
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> Iterator[Content]:
        yield Content.styled(_row([name for name, _ in _COLUMNS], width), LABEL)
        rows = report.processes
        shown = rows if len(rows) < height else rows[: max(0, height - 2)]
        for row in shown:
            figures = (percent(row.cpu), percent(row.queued), size(row.memory_bytes))
            yield Content(
                _row([row.role, str(row.pid), *figures, speed(row.read_bytes_per_second)], width)
            )
        if len(shown) < len(rows):
            yield Content.styled(f"and {len(rows) - len(shown)} more", LABEL)


def _row(cells: list[str], width: int) -> str:
    text = cells[0].ljust(_COLUMNS[0][1])
    for cell, (_, room) in zip(cells[1:], _COLUMNS[1:], strict=True):
        if len(text) + room > width:
            break
        text += cell.rjust(room)
    return text


class HotLines(Panel):
    def show(self, report: Report) -> None:
        self.display = not report.ranks or self.screen.size.width >= _ROOM_BESIDE_RANKS
        self.border_title = wording.of_rank("Hot lines", report)
        super().show(report)

    def lines(self, report: Report, width: int, height: int) -> Iterator[Content]:
        if not report.hot_lines:
            yield Content.styled("No stacks.", LABEL)
        hottest = sorted(report.hot_lines, key=lambda hot: -hot.share)[:height]
        room = max((len(str(hot.location)) for hot in hottest), default=0)
        for hot in sorted(hottest, key=lambda hot: hot.process):
            yield _hot_line(hot, room if width >= 60 else 0)


def _hot_line(hot: HotLine, room: int) -> Content:
    return Content.assemble(
        (f"{hot.process:<7}", LABEL),
        (f"{percent(hot.share):>4} ", FIGURE),
        f"{hot.location!s:<{room}} ",
        (hot.location.text or hot.location.function, CODE),
    )
