"""Holds the report on a public program against the truth.

It also runs on the package of an earlier release, so it uses little of trainmon.
"""

import posixpath
from collections import Counter
from dataclasses import dataclass

from benchmarks.accuracy.packages.storage import report_of
from benchmarks.accuracy.public import storage
from benchmarks.accuracy.public.run import Run, all_runs
from benchmarks.accuracy.score import RATE_TOLERANCE, SMALLEST_PHASE, Mark, mark
from benchmarks.accuracy.storage import capture_path
from trainmon.schema.report import Location, Report
from trainmon.schema.samples import Frame, Stack


@dataclass(frozen=True)
class PublicScore:
    run: Run
    measured: storage.Measurement
    truth: storage.Truth
    report: Report
    stacks: frozenset[Stack] = frozenset()
    """All that were sampled."""

    @property
    def health(self) -> storage.Health:
        return self.measured.health

    @property
    def right(self) -> bool:
        return {self.cause, self.line, self.rate} <= {"right", None}

    @property
    def within_watch(self) -> bool:
        """Whether a whole cycle was watched, and so the loss too."""
        return self.truth.backwards_per_second * self.truth.seconds >= self.run.cycle

    @property
    def false_alarm(self) -> bool:
        return self.health == "healthy" and bool(self.report.findings)

    @property
    def wrongly_healthy(self) -> bool:
        return self.health == "faulty" and self.report.verdict == "healthy"

    @property
    def cause(self) -> Mark:
        verdicts = {
            "faulty": self.run.kinds,
            "healthy": ["healthy"],
            "between": ["healthy", *self.run.kinds],
        }
        return mark(self.report.verdict in verdicts[self.health])

    @property
    def blamed_line(self) -> str | None:
        findings = self.report.findings
        return self._line_at(findings[0].location) if findings else None

    @property
    def line(self) -> Mark | None:
        """That of the first finding or, for a run in between, of any row."""
        marked = self.run.marked_lines()
        if self.health == "healthy":
            return None
        if self.health == "between":
            rows = self._breakdown or self.report.hot_lines
            return mark(any(self._line_at(row.location) in marked for row in rows))
        return mark(self.blamed_line in marked) if self.blamed_line else "null"

    @property
    def rate_error(self) -> float | None:
        return rate_error(self.run, self.truth, self.report)

    @property
    def rate(self) -> Mark:
        return "null" if self.rate_error is None else mark(abs(self.rate_error) <= RATE_TOLERANCE)

    @property
    def row_errors(self) -> list[float]:
        """In points, for each line that has both a row and a timed call.

        A call with other rows beneath it is left out, since its timer includes those.
        """
        timed: Counter[str] = Counter()
        for call in self.truth.calls:
            timed[call.lines[-1]] += call.share
        shown: Counter[str | None] = Counter()
        for row in self._breakdown:
            shown[self._line_at(row.location)] += row.share
        split: set[str | None] = set()
        for stack in self.stacks:
            lines = [line for line in map(self._line_at, stack) if line in shown]
            split.update(line for line in lines if line != lines[-1])
        pairs = ((shown[line], timed[line]) for line in timed if line in shown.keys() - split)
        return [100 * (read - true) for read, true in pairs if max(read, true) >= SMALLEST_PHASE]

    @property
    def _breakdown(self) -> list:
        """Release 0.3.0 has none."""
        return getattr(self.report, "breakdown", None) or []

    def _line_at(self, place: Location | Frame | None) -> str | None:
        return line_at(self.run, place)


def rate_error(run: Run, truth: storage.Truth, report: Report) -> float | None:
    """Against the calls of backward or the turns of the program's loop, whichever is nearer."""
    if not report.steps:
        return None
    backwards = truth.backwards_per_second
    true_rates = backwards, backwards / run.backwards_per_step
    return min((report.steps.per_second / true - 1 for true in true_rates), key=abs)


def line_at(run: Run, place: Location | Frame | None) -> str | None:
    """As `file:line`, from the checkout's root if the file is the program's own."""
    if place is None:
        return None
    file = posixpath.normpath(posixpath.join(storage.PROGRAM, run.folder, place.file))
    return f"{file.removeprefix(f'{storage.PROGRAM}/')}:{place.line}"


def score(run: Run) -> PublicScore:
    capture = storage.load(capture_path(storage.CAPTURES, run.name))
    tracks = (track for tick in capture.ticks for track in tick.tracks)
    stacks = frozenset(stack for track in tracks for stack in track.stacks)
    measured = storage.load_gains()[run.name]
    return PublicScore(run, measured, capture.truth, report_of(capture.ticks), stacks)


def is_captured(run: Run) -> bool:
    return capture_path(storage.CAPTURES, run.name).exists()


def scores() -> list[PublicScore]:
    """Of all runs that are captured."""
    return [score(run) for run in all_runs() if is_captured(run)]
