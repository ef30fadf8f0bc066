"""Whether verdicts hold once sampling has slowed, on the accuracy benchmark's subtler jobs."""

from benchmarks.accuracy.case import Skipped
from benchmarks.accuracy.cases import CASES
from benchmarks.accuracy.planted import planted_lines
from benchmarks.accuracy.running import settle, started
from benchmarks.cost import watchers
from benchmarks.cost.cpu import CALM_FROM, usage
from benchmarks.cost.recorded import Recorded, listed

HEADER = "Job", "Watched by", "Verdicts", "Last line", "Rate error", "Samples/s", "CPU, %"
NAMES = (
    *("slow_workers-lightning-lookup", "worker_restart-init", "host_bound-pairwise-loss"),
    *("gil_contention-actor", "ranks-straggler-metrics-on-rank-0"),
)
_SECONDS, _WINDOW = 36, 30


def rows(names):
    for case in (each for each in CASES if each.name in names):
        try:
            yield from _rows_of(case)
        except Skipped as reason:
            yield case.name, "-", f"Skipped: {reason}", *"----"


def _rows_of(case):
    with started(case) as job:
        settle(job, case)
        with watchers.both_versions(job.process.pid) as both:
            used = usage({n: each.process for n, each in both.items()}, CALM_FROM, _SECONDS)
            recordings = {name: Recorded(each) for name, each in both.items()}
        for name, recorded in recordings.items():
            last = recorded.digests[-1]
            rate = job.timeline.step_rate(last.time - _WINDOW, last.time - 1)
            error = f"{last.steps.per_second / rate - 1:+.1%}" if last.steps else "null"
            cells = listed(recorded.verdicts(CALM_FROM)), _line(case, last), error
            yield case.name, name, *cells, recorded.rates(CALM_FROM), used[name][0]


def _line(case, digest):
    if not (markers := next(iter(case.faults.values()), ())):
        return "-"
    place = digest.findings[0].location if digest.findings else None
    return "ok" if place and place.line in planted_lines(case.script, markers) else "wrong"
