"""Holds the report on an installed package against the truth."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.accuracy.packages import storage
from benchmarks.accuracy.packages.case import PackageCase
from benchmarks.accuracy.packages.cases import PACKAGE_CASES
from benchmarks.accuracy.packages.following import changes_for, first_action, wording
from benchmarks.accuracy.score import RATE_TOLERANCE, Mark, mark
from benchmarks.accuracy.storage import capture_path
from trainmon.schema.report import Location, Report, Speedup

WIDEST_RANGE = 1.5
WORTHWHILE_GAIN = 1.5


@dataclass(frozen=True)
class PackageScore:
    case: PackageCase
    truth: storage.Truth
    report: Report

    @property
    def right(self) -> bool:
        marks = {self.cause, self.line, self.rate, self.gain}
        return marks <= {"right", None}

    @property
    def false_alarm(self) -> bool:
        return not self.case.kind and bool(self.report.findings)

    @property
    def wrongly_healthy(self) -> bool:
        twin = self.truth.twin
        return self.report.verdict == "healthy" and bool(twin and twin.gain >= WORTHWHILE_GAIN)

    @property
    def cause(self) -> Mark:
        return mark(self.report.verdict == (self.case.kind or "healthy"))

    @property
    def location(self) -> Location | None:
        return self.report.findings[0].location if self.report.findings else None

    @property
    def line(self) -> Mark | None:
        if not self.case.kind:
            return None
        if not (place := self.location):
            return "null"
        if place.file == self.truth.script:
            return mark(place.line in self.truth.lines)
        return mark(any(_is_in(place, function) for function in self.case.functions))

    @property
    def rate_error(self) -> float | None:
        steps = self.report.steps
        return steps.per_second / self.truth.steps_per_second - 1 if steps else None

    @property
    def rate(self) -> Mark:
        return "null" if self.rate_error is None else mark(abs(self.rate_error) <= RATE_TOLERANCE)

    @property
    def followed(self) -> bool:
        """Whether the twin did what today's first action says."""
        twin, today = self.truth.twin, first_action(self.report)
        if not (twin and twin.action and today):
            return False
        same = bool(today.settings or today.times) or wording(today) == wording(twin.action)
        return same and changes_for(self.case, self.report) == twin.changes

    @property
    def promised(self) -> Speedup | None:
        action = first_action(self.report)
        return action.speedup if action else None

    @property
    def gain(self) -> Mark | None:
        if not self.truth.twin:
            return None
        if not (self.followed and (promised := self.promised)):
            return "null"
        return mark(is_kept(promised, self.truth.twin.gain))


def is_kept(promised: Speedup, gain: float) -> bool:
    """Whether the gain lies in the range, and that is narrow enough to tell something."""
    is_narrow = promised.high <= round(WIDEST_RANGE * promised.low, 6)
    return is_narrow and promised.low <= gain <= promised.high


def score(case: PackageCase, capture: storage.Capture) -> PackageScore:
    return PackageScore(case, capture.truth, storage.report_of(capture.ticks))


def scores_in(folder: Path, cases: list[PackageCase] = PACKAGE_CASES) -> list[PackageScore]:
    """Of those that are captured."""
    paths = ((case, capture_path(folder, case.name)) for case in cases)
    return [score(case, storage.load(path)) for case, path in paths if path.exists()]


def _is_in(place: Location, function: str) -> bool:
    file, _, name = function.partition(":")
    # Comprehensions and inner functions count as the function that holds them.
    outer = place.function.partition(".<locals>")[0]
    return place.file.endswith(f"/{file}") and (not name or f".{outer}".endswith(f".{name}"))
