"""Phrases that the text report, the HTML report and the screen share."""

from trainmon.records.pace import StepSource
from trainmon.records.report import Finding, GpuRow, Report, Verdict
from trainmon.units import UNKNOWN, duration, number, percent, size, speed

TITLES: dict[Verdict, str] = {
    "slow_workers": "Slow DataLoader workers",
    "slow_storage": "Slow storage",
    "loader_in_main": "Loading in the trainer",
    "cpu_limited": "Too few cores",
    "host_bound": "Host code is the bottleneck",
    "sync_point": "Costly GPU sync",
    "gpu_starved": "GPU starved",
    "gpu_unused": "GPU not used",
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
    "worker": "worker counter",
    "cycles": "stack cycles",
}


def headline(report: Report) -> str:
    rate = f" {number(report.steps.per_second)} steps/s." if report.steps else ""
    return report.summary + rate


def step_rate(report: Report) -> str:
    steps = report.steps
    if steps is None:
        return "unknown"
    return f"{number(steps.per_second)} a second, from the {STEP_SOURCES[steps.source]}"


def worth(finding: Finding) -> str:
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


def gaps(report: Report) -> list[str]:
    """What could not be read or trusted."""
    return [each.reason for each in report.missing] + report.notes


def resources(report: Report) -> list[tuple[str, str]]:
    cpu, io = report.cpu, report.io
    rows = [(f"GPU {gpu.index}", _gpu(gpu)) for gpu in report.gpus]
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


def power(gpu: GpuRow) -> str:
    return UNKNOWN if gpu.power_watts is None else f"{gpu.power_watts:.0f} W"


def clock(gpu: GpuRow) -> str:
    return UNKNOWN if gpu.clock_mhz is None else f"{gpu.clock_mhz} MHz"


def _gpu(gpu: GpuRow) -> str:
    tie = {True: "", False: " (not used by this job)", None: " (may not be this job's)"}
    return (
        f"{gpu.name}{tie[gpu.used_by_job]}: load {percent(gpu.load)}, memory "
        f"{size(gpu.memory_used_bytes)} of {size(gpu.memory_total_bytes)}, "
        f"power {power(gpu)}, clock {clock(gpu)}"
    )
