"""A node's jobs as Prometheus metrics. Their names and labels are a public contract.

Anyone who reaches the port can read them, so they hold no command, path or summary.
"""

from collections import defaultdict
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from trainmon.schema.top import Top, TopRow

_PREFIX = "trainmon_top_"
_LONGEST_GAP = 60.0  # Seconds. After a longer suspension, nobody knows what the jobs did.
_OF_A_JOB = {
    "verdict": "1 for the verdict of the job's latest look.",
    "verdict_age_seconds": "The time since that look.",
    "cost_ratio": "The share of wall time that the verdict costs. A hang is 1.",
    "steps_per_second": "Batches a second, during that look.",
    "gpus": "The GPUs that the job holds. Jobs on one card split it evenly.",
    "gpu_load_ratio": "The mean load of those GPUs, now.",
}
_HELD = "The time for which training jobs have held GPUs, by their verdict then."
_LOST = "That time, times the verdict's cost. On a shared card, at most its idle part."


class TopMetrics(Collector):
    """What is unknown has no sample. A verdict counts until the job's next look."""

    def __init__(self) -> None:
        self._top: Top | None = None
        self._time: float | None = None
        self._held: dict[tuple[str, str], float] = defaultdict(float)
        self._lost: dict[tuple[str, str], float] = defaultdict(float)

    def add(self, top: Top, time: float) -> None:
        seconds = 0.0 if self._time is None else min(_LONGEST_GAP, time - self._time)
        for job in self._top.jobs if self._top else ():
            key = job.user or "", job.verdict or "unknown"
            if job.cards:
                self._held[key] += seconds * job.cards
            if job.lost_cards:
                self._lost[key] += seconds * job.lost_cards
        self._top, self._time = top, time

    def collect(self) -> Iterator[Metric]:
        if (top := self._top) is None:
            return
        yield GaugeMetricFamily(f"{_PREFIX}jobs", "The training jobs on this node.", len(top.jobs))
        yield _counter("gpu_seconds", _HELD, "verdict", self._held.copy())
        yield _counter("lost_gpu_seconds", _LOST, "kind", self._lost.copy())
        gauges = {n: GaugeMetricFamily(f"{_PREFIX}job_{n}", text) for n, text in _OF_A_JOB.items()}
        for job in top.jobs:
            labels = {"pid": str(job.pid), "user": job.user or "", "slurm_job": job.slurm_job or ""}
            for name, more, value in _samples(job):
                if value is not None:
                    gauges[name].add_sample(gauges[name].name, labels | more, value)
        yield from (gauge for gauge in gauges.values() if gauge.samples)


def _counter(name: str, text: str, label: str, totals: dict[tuple[str, str], float]) -> Metric:
    counter = CounterMetricFamily(f"{_PREFIX}{name}", text, labels=("user", label))
    for labels, seconds in totals.items():
        counter.add_metric(labels, round(seconds, 3))
    return counter


def _samples(job: TopRow) -> Iterator[tuple[str, dict[str, str], float | None]]:
    if job.verdict:
        yield "verdict", {"verdict": job.verdict}, 1
    yield "verdict_age_seconds", {}, job.seconds_since_look
    yield "cost_ratio", {"kind": job.verdict or ""}, job.cost
    yield "steps_per_second", {}, job.steps_per_second
    yield "gpus", {}, None if job.gpus is None else job.cards
    yield "gpu_load_ratio", {}, job.gpu_load
