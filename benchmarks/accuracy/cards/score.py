"""Holds a report against the driver's own count of idle time, and against the timers.

These runs have no twins. So a verdict is only supported, or not: the truth must leave room for it.
"""

from dataclasses import dataclass

from benchmarks.accuracy.cards.runs import card_runs, path_of
from benchmarks.accuracy.packages.storage import report_of
from benchmarks.accuracy.public import storage
from benchmarks.accuracy.public.run import Run
from benchmarks.accuracy.public.score import line_at, rate_error
from benchmarks.accuracy.score import RATE_TOLERANCE, Mark, mark
from trainmon.schema.report import Report

_LEAST_LOSS = 1 - 1 / storage.HEALTHY_BELOW
_SURE_LOSS = 1 - 1 / storage.FAULTY_FROM
"""The shares of time that match the benchmark's two gains."""
_IDLE_TOLERANCE = 0.03
"""As for the shares of phases."""
_OF_LOADERS = ("slow_workers", "uneven_workers", "loader_in_main", "worker_restart", "epoch_start")


@dataclass(frozen=True)
class CardScore:
    run: Run
    truth: storage.Truth
    report: Report

    @property
    def line(self) -> str | None:
        findings = self.report.findings
        return line_at(self.run, findings[0].location) if findings else None

    @property
    def rate_error(self) -> float | None:
        return rate_error(self.run, self.truth, self.report)

    @property
    def rate(self) -> Mark:
        return "null" if self.rate_error is None else mark(abs(self.rate_error) <= RATE_TOLERANCE)

    @property
    def read_idle(self) -> float | None:
        loads = (gpu.load for gpu in self.report.gpus if gpu.used_by_job)
        return next((1 - load for load in loads if load is not None), None)

    @property
    def idle(self) -> Mark:
        if self.read_idle is None:
            return "null"
        return mark(abs(self.read_idle - self.truth.gpu_idle) <= _IDLE_TOLERANCE)

    @property
    def supported(self) -> Mark:
        verdict = self.report.verdict
        if verdict == "healthy":
            return mark(self.truth.gpu_idle < _SURE_LOSS)
        if (room := self._room_for(verdict)) is not None:
            return mark(room >= _LEAST_LOSS)
        # No timer sees a rollout or a program's own validation, but its twin on the CPU did.
        return mark(verdict in self.run.kinds and self.line in self.run.marked_lines())

    def _room_for(self, kind: str) -> float | None:
        """The most that a loss of this kind can take, as a share of the time."""
        idle, phases = self.truth.gpu_idle, self.truth.phases
        loading = phases.get("data", 0.0)
        rooms = {
            **dict.fromkeys(_OF_LOADERS, min(idle, loading)),
            "gpu_starved": idle,
            "host_bound": idle - loading,
            "sync_point": min(idle, self.truth.gpu_waits),
            "slow_optimizer": phases.get("optimizer", 0.0),
            "checkpoint": phases.get("checkpoint", 0.0),
            "logging": phases.get("logging", 0.0),
        }
        return rooms.get(kind)


def score(run: Run) -> CardScore:
    capture = storage.load(path_of(run))
    return CardScore(run, capture.truth, report_of(capture.ticks or capture.rounds))


def scores() -> list[CardScore]:
    """Of all runs that are captured."""
    return [score(run) for run in card_runs() if path_of(run).exists()]
