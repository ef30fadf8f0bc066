"""Holds one report against the truth."""

import math
from dataclasses import dataclass
from typing import Literal

from benchmarks.accuracy.storage import Truth
from trainmon.schema.report import Finding, Report

Mark = Literal["right", "wrong", "null"]
"""None in its place means that the measure does not apply to the case."""

RATE_TOLERANCE = 0.05
WIDEST_RANGE = 2.0
_TWIN_NOISE = 0.05
"""A gain often lies at the very top of its range, which the GPU's load caps."""
SMALLEST_PHASE = 0.01
_TIMED_AS = {"transfer": "other", "sync": "other", "communication": "other"}
"""The timers do not tell these phases apart."""


@dataclass(frozen=True)
class Score:
    truth: Truth
    report: Report

    @property
    def planted_kinds(self) -> list[str]:
        return [fault.kind for fault in self.truth.faults]

    @property
    def found_kinds(self) -> list[str]:
        """Without the symptom that follows an idle GPU's cause, or the odd rank's own cause."""
        first, *rest = self.report.findings or [None]
        odd = self.truth.odd_rank
        more = [f.kind for f in rest if f.kind != "gpu_starved" and (odd is None or f.rank != odd)]
        return [first.kind, *more] if first else []

    @property
    def misses(self) -> list[str]:
        """What `make test-gpu` fails on."""
        faults, found = self.planted_kinds, self.found_kinds
        right = found[: len(faults)] == faults if faults else self.report.verdict == "healthy"
        marks = {
            "verdict": mark(right),
            "line": self.line,
            "rank": self.rank,
            "gain": self._gain(_TWIN_NOISE),
        }
        return [name for name, mark in marks.items() if mark in ("wrong", "null")]

    @property
    def first(self) -> Finding | None:
        return next(iter(self.report.findings), None)

    @property
    def cause(self) -> Mark | None:
        if not self.truth.faults:
            return None
        return mark(self.first.kind == self.planted_kinds[0]) if self.first else "null"

    @property
    def line(self) -> Mark | None:
        if not (self.truth.faults and self.truth.faults[0].lines):
            return None
        if not (self.first and (place := self.first.location)):
            return "null"
        return mark(place.file == self.truth.script and place.line in self.truth.faults[0].lines)

    @property
    def rank(self) -> Mark | None:
        if self.truth.ranks == 1 or not self.truth.faults:
            return None
        return mark(self.first.rank == self.truth.odd_rank) if self.first else "null"

    @property
    def both_faults(self) -> Mark | None:
        if len(self.truth.faults) < 2:
            return None
        return mark(self.found_kinds[: len(self.planted_kinds)] == self.planted_kinds)

    @property
    def rate_error(self) -> float | None:
        if self.truth.hangs or not self.report.steps:
            return None
        return self.report.steps.per_second / self.truth.steps_per_second - 1

    @property
    def rate(self) -> Mark | None:
        if self.truth.hangs:
            return None
        return "null" if self.rate_error is None else mark(abs(self.rate_error) <= RATE_TOLERANCE)

    @property
    def has_timed_phases(self) -> bool:
        """The timers have no phase for a rollout."""
        return not self.truth.hangs and "slow_rollout" not in self.planted_kinds

    @property
    def phase_errors(self) -> list[float] | None:
        """In points. Hung jobs, and phases that neither side saw, would flatter the mean."""
        if not (self.has_timed_phases and self.report.phases):
            return None
        row = next((r for r in self.report.ranks if r.rank == (self.truth.odd_rank or 0)), None)
        seen, timed = _as_timed((row or self.report).phases or {}), _as_timed(self.truth.phases)
        pairs = ((seen.get(p, 0.0), timed.get(p, 0.0)) for p in seen | timed)
        return [100 * (read - true) for read, true in pairs if max(read, true) >= SMALLEST_PHASE]

    @property
    def gain(self) -> Mark | None:
        return self._gain(tolerance=0.0)

    def _gain(self, tolerance: float) -> Mark | None:
        """With two faults the twin fixes both, and no one finding predicts that."""
        if self.truth.gain is None or len(self.truth.faults) > 1:
            return None
        if not (self.first and (speedup := self.first.speedup)):
            return "null"
        inside = (1 - tolerance) * speedup.low <= self.truth.gain <= (1 + tolerance) * speedup.high
        narrow = speedup.high <= WIDEST_RANGE * speedup.low
        return mark(self.cause == "right" and inside and narrow)

    @property
    def settings(self) -> dict[str, Mark | None]:
        loader, epoch = self.report.loader, self.report.epoch
        return {
            "Batch size": _reading(loader and loader.batch_size, self.truth.batch_size),
            "num_workers": _reading(loader and loader.num_workers, self.truth.num_workers),
            "Epoch length": _reading(epoch and epoch.steps, self.truth.epoch_steps),
        }


def _as_timed(phases: dict[str, float]) -> dict[str, float]:
    shares: dict[str, float] = {}
    for phase, share in phases.items():
        timed_as = _TIMED_AS.get(phase, phase)
        shares[timed_as] = shares.get(timed_as, 0.0) + share
    return shares


def rms(errors: list[float]) -> float:
    return math.sqrt(sum(error**2 for error in errors) / len(errors))


def mark(right: bool) -> Mark:
    return "right" if right else "wrong"


def _reading(read: int | None, true: int | None) -> Mark | None:
    """A value for a job that has none is made up, and so wrong."""
    if read is None:
        return None if true is None else "null"
    return mark(read == true)
