"""Whether verdicts hold once sampling has slowed, on the accuracy benchmark's subtler jobs."""

from benchmarks.accuracy.cases import CASES
from benchmarks.accuracy.planted import planted_lines
from benchmarks.accuracy.running import settle, started
from trainmon.session.monitor import Monitor
from trainmon.sources.live import LiveSource

NAMES = (
    *("slow_workers-lightning-lookup", "uneven_workers-long-items", "worker_restart-init"),
    *("host_bound-pairwise-loss", "gil_contention-actor", "gc-accelerate-flush"),
    *("ranks-straggler-metrics-on-rank-0", "healthy-lightning"),
)
_SECONDS, _CALM_FROM = 70, 15


def rows():
    for case in (each for each in CASES if each.name in NAMES):
        monitor, verdicts = Monitor([], None, every_tick=False), []
        with started(case) as job:
            settle(job, case)
            began = None
            for reading in LiveSource(job.process.pid, _SECONDS):
                began = began or reading.time
                if (report := monitor.add(reading)) and reading.time - began >= _CALM_FROM:
                    verdicts.append(report.verdict)
            last = monitor.latest
            rate = job.timeline.step_rate(reading.time - last.window.seconds, reading.time - 1)
        kind, markers = next(iter(case.faults.items()), ("healthy", ()))
        place = last.findings[0].location if last.findings else None
        line = "ok" if place and place.line in planted_lines(case.script, markers) else "wrong"
        error = f"{last.steps.per_second / rate - 1:+.1%}" if last.steps else "null"
        cells = [f"{verdicts.count(kind)} of {len(verdicts)}", line if markers else "-", error]
        cells += (f"{last.window.samples_per_second:.0f}", f"{last.window.own_cpu:.1%}")
        others = ", ".join(sorted(set(verdicts) - {kind}))
        yield f"| {case.name} | {' | '.join(cells)} | {others or '-'} |"
