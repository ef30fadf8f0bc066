"""The base of every panel."""

from collections.abc import Iterable

from textual.content import Content
from textual.widget import Widget

from trainmon.records.report import Report

LABEL = "#98a0ac"
FIGURE = "bold #f0f3f7"
CODE = "#e8d9a8"
ADVICE = "#9fdcc8"
WARNING = "#d8c860"


class Panel(Widget):
    """Draws the latest report. Text from the job goes in as Content, never as markup."""

    ALLOW_SELECT = False
    report: Report | None = None

    def show(self, report: Report) -> None:
        self.report = report
        self.refresh()

    def render(self) -> Content:
        if self.report is None:
            return Content()
        width, height = self.content_size
        lines = list(self.lines(self.report, width, height))[:height]
        return Content("\n").join(line.truncate(width, ellipsis=True) for line in lines)

    def lines(self, report: Report, width: int, height: int) -> Iterable[Content]:
        raise NotImplementedError
