"""The report as Prometheus metrics. Their names and labels are a public contract."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from trainmon.schema.report import HANGS, Phase, Report

_Sample = tuple[str, dict[str, str], float | None]
_HELP = {
    "job_info": "The job that is watched.",
    "report_timestamp_seconds": "When the other metrics were worked out.",
    "verdict": "1 for the current verdict.",
    "steps_per_second": "Batches a second, over the last 30 s or so. 0 in a hang or crash.",
    "phase_ratio": "The share of the training thread's wall time in each phase.",
    "finding_cost_ratio": "The share of wall time that a finding costs. A hang or crash is 1.",
    "gpu_idle_ratio": "The share of time in which the rank's GPU runs no kernel.",
    "rank_waiting_ratio": "The share of time in which the rank waits for other ranks.",
    "node_up": "1 while the node's collector reports.",
}


class ReportMetrics(Collector):
    """What is unknown has no sample."""

    def __init__(self, latest: Callable[[], Report | None]) -> None:
        self._latest = latest

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {name: GaugeMetricFamily(f"trainmon_{name}", _HELP[name]) for name in _HELP}
        report = self._latest()
        for name, labels, value in _samples(report) if report else ():
            if value is not None:
                families[name].add_sample(f"trainmon_{name}", labels, value)
        return (family for family in families.values() if family.samples)


def _samples(report: Report) -> Iterator[_Sample]:
    yield "job_info", {"host": report.job.host, "pid": str(report.job.pid)}, 1
    yield "report_timestamp_seconds", {}, datetime.fromisoformat(report.window.end).timestamp()
    yield "verdict", {"verdict": report.verdict}, 1
    for finding in report.findings:
        rank = "" if finding.rank is None else str(finding.rank)
        yield "finding_cost_ratio", {"kind": finding.kind, "rank": rank}, finding.cost
    for node in report.nodes:
        yield "node_up", {"node": node.name}, float(node.state == "live")
    stands = report.verdict in (*HANGS, "crashed")
    if not report.ranks:
        steps = 0.0 if stands else report.steps.per_second if report.steps else None
        idle = report.gpu_idle.share if report.gpu_idle else None
        yield from _of_a_rank("", steps, report.phases, idle)
    for row in report.ranks:
        if row.state in ("running", "waiting"):
            idle = None if row.gpu_load is None else round(1 - row.gpu_load, 3)
            steps = 0.0 if stands else row.steps_per_second
            yield from _of_a_rank(str(row.rank), steps, row.phases, idle)
            yield "rank_waiting_ratio", {"rank": str(row.rank)}, row.waiting


def _of_a_rank(
    rank: str, steps: float | None, phases: Mapping[Phase, float] | None, idle: float | None
) -> Iterator[_Sample]:
    yield "steps_per_second", {"rank": rank}, steps
    yield "gpu_idle_ratio", {"rank": rank}, idle
    for phase, share in (phases or {}).items():
        yield "phase_ratio", {"rank": rank, "phase": phase}, share
