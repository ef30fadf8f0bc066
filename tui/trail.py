"""Keeps a thinned copy of what falls out of `history`, so that a night's chart has no hole."""

from msgspec.structs import replace

from trainmon.schema.outlook import EarlierPoint
from trainmon.schema.report import Report

_MOST_POINTS = 400  # Half of them are still more than a chart has columns.
_LONGEST_GAP = 3  # In spacings. Thinning leaves gaps of up to about 2.
_FIRST_SPACING = 4.0  # Seconds. Readings are at most 2 s apart.


class Trail:
    def __init__(self) -> None:
        self._points: list[EarlierPoint] = []
        self._spacing = _FIRST_SPACING

    def extended(self, report: Report) -> Report:
        """The report, with what earlier ones showed between its `earlier` and its `history`."""
        if not report.history:
            return report
        self._remember(report)
        since = report.earlier[-1].seconds if report.earlier else 0.0
        lost = [each for each in self._points if since < each.seconds < report.history[0].seconds]
        if not lost:
            return report
        points = list(report.earlier)
        for each in lost:
            # A point stands for the time since the one before, but a replay may have skipped that.
            if each.seconds - since > _LONGEST_GAP * self._spacing:
                points.append(EarlierPoint(each.seconds - self._spacing, None))
            points.append(each)
            since = each.seconds
        return replace(report, earlier=points)

    def _remember(self, report: Report) -> None:
        due = self._points[-1].seconds + self._spacing if self._points else 0.0
        for each in report.history:
            if each.seconds >= due:
                point = EarlierPoint(
                    each.seconds, each.steps_per_second, each.loss, each.learning_rate
                )
                self._points.append(point)
                due = each.seconds + self._spacing
        if len(self._points) > _MOST_POINTS:
            self._points, self._spacing = self._points[::2], 2 * self._spacing
