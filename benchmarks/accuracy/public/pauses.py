"""Holds the next pause that a report announces against the one that came. Misses are in bold."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath
from statistics import median
from typing import Any, NamedTuple

from benchmarks.accuracy.public import storage
from benchmarks.accuracy.public.run import Pause, Run, each_line
from benchmarks.accuracy.public.score import is_captured, line_at
from benchmarks.accuracy.score import Mark, mark
from benchmarks.accuracy.storage import capture_path
from benchmarks.accuracy.tables import bold, table, tally
from trainmon.session.watch import Watch

_SHORTEST_PAUSE = 0.3
"""In seconds beyond a usual step. A shorter gap is hard to tell from a slow step."""
_WATCHED_FIRST = 3.0
"""In seconds: enough for a step rate."""
_LEAST_NOTICE = 2.0
"""In seconds. A tenth of less would be within the time that a tick takes."""
_TIME_TOLERANCE, _TARGET = 0.1, 0.8
_HEADER = ("Run", "Pause", "Asked at", "Line", "Seconds until it (error)")


class TruePause(NamedTuple):
    """In seconds from the first tick, from one call of backward to the next."""

    start: float
    end: float
    label: Pause


@dataclass(frozen=True)
class PauseScore:
    run: Run
    asked_at: float
    coming: TruePause
    upcoming: list[Any]
    """What the report of that moment announced."""

    @property
    def seconds(self) -> float:
        return self.coming.start - self.asked_at

    @property
    def entry(self) -> Any | None:
        """The soonest on one of the pause's lines or, failing that, of its kind."""
        on_its_line = filter(self._is_on_its_line, self.upcoming)
        of_its_kind = (each for each in self.upcoming if each.kind == self.coming.label.kind)
        return next(on_its_line, None) or next(of_its_kind, None)

    @property
    def line(self) -> Mark:
        if not (self.entry and self.entry.location):
            return "null"
        return mark(self._is_on_its_line(self.entry))

    @property
    def time_error(self) -> float | None:
        if not self.entry or self.entry.seconds is None:
            return None
        return self.entry.seconds / self.seconds - 1

    @property
    def time(self) -> Mark:
        return "null" if self.time_error is None else mark(abs(self.time_error) <= _TIME_TOLERANCE)

    def _is_on_its_line(self, entry: Any) -> bool:
        return line_at(self.run, entry.location) in each_line(self.coming.label.lines)


def true_pauses(labels: list[Pause], backward_ends: list[float]) -> list[TruePause]:
    """The gaps where the labels place a pause, if the timers found one there. Soonest first."""
    gaps, pauses = list(pairwise(backward_ends)), []
    if not gaps:
        return []
    usual = median(end - start for start, end in gaps)
    for label in labels:
        placed = gaps[(label.offset - 1) % label.every :: label.every]
        if placed and median(end - start for start, end in placed) - usual >= _SHORTEST_PAUSE:
            pauses += [TruePause(start, end, label) for start, end in placed]
    return sorted(pauses, key=lambda pause: pause.start)


def score_pause(run: Run, capture: storage.Capture) -> PauseScore | None:
    """None if no report of the capture came early enough before a pause."""
    began, watched = capture.ticks[0].time, capture.truth.seconds
    pauses = true_pauses(run.pauses, capture.truth.backward_ends)
    if not pauses:
        return None
    watch = Watch()
    for tick in capture.ticks:
        watch.add(tick)
        moment = tick.time - began
        coming = next((each for each in pauses if moment < each.start <= watched), None)
        # Within a pause that has not been timed yet, nothing shows when it will end.
        is_ready = moment >= _WATCHED_FIRST and not any(e.start <= moment < e.end for e in pauses)
        if coming and is_ready and coming.start - moment >= _LEAST_NOTICE:
            return PauseScore(run, moment, coming, watch.report().upcoming)
    return None


def results(runs: Iterable[Run]) -> str:
    labelled = [run for run in runs if run.pauses and is_captured(run)]
    captures = (storage.load(capture_path(storage.CAPTURES, run.name)) for run in labelled)
    scores = list(filter(None, map(score_pause, labelled, captures)))
    if not scores:
        return ""
    rows = [
        ("Its line", f"{_TARGET:.0%}", tally((score.line for score in scores), _TARGET)),
        ("Its time within 10%", f"{_TARGET:.0%}", tally((s.time for s in scores), _TARGET)),
        ("Runs with a pause that could be scored", "", f"{len(scores)} of {len(labelled)}"),
    ]
    summary = table(("Measure", "Target", "Result"), rows)
    each_run = table(_HEADER, map(pause_row, scores))
    return f"### The next pause of public programs\n\n{summary}\n\n{each_run}"


def pause_row(score: PauseScore) -> tuple[str, ...]:
    line = line_at(score.run, score.entry.location) if score.entry else None
    error = "null" if score.time_error is None else f"{score.time_error:+.1%}"
    return (
        score.run.name,
        score.coming.label.kind,
        f"{score.asked_at:.1f} s",
        bold(PurePosixPath(line or "null").name, score.line != "right"),
        bold(f"{score.seconds:.1f} ({error})", score.time != "right"),
    )
