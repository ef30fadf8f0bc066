"""Phrases that the text report, the HTML report and the screen share."""

from msgspec.structs import asdict

from trainmon.records.pace import Epoch, Steps, StepSource
from trainmon.records.report import HANGS, Event, Finding, Report, Verdict
from trainmon.report import gpu_wording
from trainmon.report.rank_wording import scope
from trainmon.units import duration, number, percent, speed, timespan

TITLES: dict[Verdict, str] = {
    "slow_workers": "Slow DataLoader workers",
    "slow_storage": "Slow storage",
    "loader_in_main": "Loading in the trainer",
    "cpu_limited": "Too few cores",
    "host_bound": "Host code is the bottleneck",
    "sync_point": "Costly GPU sync",
    "gpu_starved": "GPU starved",
    "gpu_unused": "GPU not used",
    "gpu_degraded": "The GPU underperforms",
    "comm_bound": "Communication is the bottleneck",
    "straggler": "A straggler holds up the job",
    "rank_desync": "The ranks are out of step",
    "comm_hang": "Communication hangs",
    "worker_restart": "Workers restart each epoch",
    "uneven_workers": "One slow batch holds up the rest",
    "batch_transfer": "Slow hand-over of batches",
    "oversubscription": "Too many threads",
    "memory_pressure": "Memory is running out",
    "logging": "Slow logging",
    "checkpoint": "Frequent checkpoints",
    "validation": "Frequent validation",
    "gc": "Garbage collection in the loop",
    "gil_contention": "Another thread holds the GIL",
    "recompile": "Repeated compilation",
    "debug_mode": "Debugging left on",
    "loader_hang": "The loader hangs",
    "blocked": "Blocked",
    "healthy": "Healthy",
    "starting": "Starting",
    "unknown": "No verdict",
}
STEP_SOURCES: dict[StepSource, str] = {
    "counter": "loop counter",
    "queue": "loader queue",
    "cycles": "stack cycles",
}


def headline(report: Report) -> str:
    if report.verdict in HANGS:  # The window's mean is from before it hung.
        return report.summary
    rate = f" {number(report.steps.per_second)} steps/s." if report.steps else ""
    epoch = report.epoch
    if report.steps and epoch and epoch.seconds:
        rate = f"{rate[:-1]}, {timespan(epoch.seconds)} an epoch."
    return report.summary + rate


def progress(report: Report) -> list[tuple[str, str]]:
    rows = [("Steps", _steps(report.steps) if report.steps else "unknown")]
    if report.epoch:
        rows.append(("Epoch", _epoch(report.epoch, report.findings)))
    if report.loader:
        known = (f"{k}={v}" for k, v in asdict(report.loader).items() if v is not None)
        rows.append(("Loader", ", ".join(known) or "unknown"))
    return rows + [("Recurs", _event(each)) for each in report.events]


def _steps(steps: Steps) -> str:
    samples = steps.samples_per_second
    also = "" if samples is None else f" ({number(samples)} samples)"
    return f"{number(steps.per_second)} a second{also}, from the {STEP_SOURCES[steps.source]}"


def _epoch(epoch: Epoch, findings: list[Finding]) -> str:
    text = f"{epoch.steps} steps" if epoch.step is None else f"step {epoch.step} of {epoch.steps}"
    if epoch.seconds_left is not None:
        text += f", {timespan(epoch.seconds_left)} left"
    if epoch.seconds:
        text += f"; {timespan(epoch.seconds)} an epoch"
        if speedup := findings[0].speedup if findings else None:
            best, worst = (timespan(epoch.seconds / by) for by in (speedup.high, speedup.low))
            text += f", or {best} to {worst} after the first fix"
    return text


def _event(event: Event) -> str:
    every, each = timespan(event.period_seconds), timespan(event.length_seconds)
    at = f", at {event.location}" if event.location else ""
    return f"{event.kind} every {every}, {each} each{at}"


def worth(finding: Finding) -> str:
    if finding.kind in HANGS:
        return "no progress"
    if not finding.cost:
        return "a coming failure"
    cost = f"costs {percent(finding.cost)}"
    if finding.speedup is None:
        return cost
    low, high = (
        f"{each:.{1 if each < 10 else 0}f}" for each in (finding.speedup.low, finding.speedup.high)
    )
    return f"{cost}, fix gains {low if low == high else f'{low}-{high}'}x"


def watched(report: Report) -> str:
    window = report.window
    parts = [f"{duration(window.seconds)} up to {window.end}"]
    if window.samples is not None:
        parts.append(f"{window.samples} samples")
    if window.own_cpu is not None:
        parts.append(f"trainmon used {percent(window.own_cpu)} of a core")
    return ", ".join(parts) + ("; the job has ended" if window.job_ended else "")


def of_rank(title: str, report: Report) -> str:
    return title if report.rank is None else f"{title} of rank {report.rank}"


def facts(report: Report) -> list[tuple[str, str]]:
    job = report.job
    return [
        ("Job", f"{job.command} (PID {job.pid} on {job.host})"),
        ("Watched", watched(report)),
        *(
            [("Ranks", f"{scope(report)}; the rest is of rank {report.rank}")]
            if report.ranks
            else []
        ),
        *progress(report),
        ("Phases", _phases(report)),
        *resources(report),
        *(("Not read", each.reason) for each in report.missing),
        *(("Note", note) for note in report.notes),
    ]


def _phases(report: Report) -> str:
    if report.phases is None:
        return "unknown"
    ranked = sorted(report.phases.items(), key=lambda item: -item[1])
    return ", ".join(f"{phase} {percent(share)}" for phase, share in ranked if share > 0.005)


def gaps(report: Report) -> list[str]:
    """What could not be read or trusted."""
    return report.notes + [each.reason for each in report.missing]


def resources(report: Report) -> list[tuple[str, str]]:
    cpu, io = report.cpu, report.io
    rows = gpu_wording.rows(report)
    if cpu:
        host = f" (the host has {cpu.host_cores})" if cpu.host_cores else ""
        rows.append(
            ("CPU", f"{number(cpu.used_cores)} of {cpu.allowed_cores:g} allowed cores{host}")
        )
    disk = (
        f"read {speed(io.disk_read_bytes_per_second)}, write "
        f"{speed(io.disk_write_bytes_per_second)}, busy {percent(io.disk_busy)}; "
        f"the job reads {speed(io.job_read_bytes_per_second)}"
    )
    network = (
        f"in {speed(io.network_in_bytes_per_second)}, out {speed(io.network_out_bytes_per_second)}"
    )
    return [*rows, ("Disk", disk), ("Network", network)]
