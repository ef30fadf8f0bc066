"""Phrases about the GPUs and the sync points. Each unknown reading is a dash."""

from trainmon.schema.gpu_rows import GpuRow, describe_links
from trainmon.schema.report import Judgement, NativeCheck, Report, SyncRow
from trainmon.schema.tick import NATIVE_LIMIT
from trainmon.units import UNKNOWN, percent, size, speed, timespan

NATIVE_WARNING = (
    f"A native dump pauses the job for a moment: about a second, and {NATIVE_LIMIT} s at most."
)
_JUDGEMENTS: dict[Judgement, str] = {
    "costs": "costs",
    "waits": "only waits",
    "copies": "copies",
    "unknown": "cost unknown",
}
_UNEVEN = 0.1
_TROUBLES = {"lost": "lost by the driver", "hung": "does not answer"}


def rows(report: Report, others: bool = True) -> list[tuple[str, str]]:
    """The job's own GPUs come first, and in full."""
    own = [gpu for gpu in report.gpus if gpu.used_by_job]
    facts = [(gpu.label * (not n), line) for gpu in own for n, line in enumerate(_in_full(gpu))]
    if report.gpu_idle:
        facts.append(("Idle", str(report.gpu_idle)))
    if report.gpu_links:
        facts.append(("Links", describe_links(report.gpu_links)))
    if (report.gpu_imbalance or 0.0) >= _UNEVEN:
        facts.append(("Balance", _balance(own)))
    facts += [(gpu.label, _in_brief(gpu)) for gpu in report.gpus if others and not gpu.used_by_job]
    return facts + ([("Native", native(report.native))] if report.native else [])


def tie(gpu: GpuRow) -> str | None:
    if gpu.used_by_job:
        return "by a guess" if gpu.guessed else None
    return "whose is unknown" if gpu.used_by_job is None else "not this job's"


def power(gpu: GpuRow) -> str:
    return _with_unit(gpu.power_watts, " W")


def clock(gpu: GpuRow) -> str:
    return _with_unit(gpu.clock_mhz, " MHz")


def temperature(gpu: GpuRow) -> str:
    return _with_unit(gpu.temperature_celsius, " °C")


def judgement(sync: SyncRow) -> str:
    return _JUDGEMENTS[sync.judgement] + ", confirmed" * sync.confirmed


def native(check: NativeCheck) -> str:
    if check.problem:
        return f"The native dump failed. {check.problem}"
    where = f"in {check.call or 'Python code'}" + (
        f" at {check.location}" if check.location else ""
    )
    meaning = "a wait for the GPU" if check.waits_for_gpu else "no sync, at that one moment"
    return f"The trainer was {where}: {meaning}. The pause was under {timespan(check.seconds)}."


def _with_unit(value: float | None, unit: str = "") -> str:
    return UNKNOWN if value is None else f"{value:.0f}{unit}"


def _in_brief(gpu: GpuRow) -> str:
    name = f"{gpu.name} ({whose})" if (whose := tie(gpu)) else gpu.name
    if gpu.trouble:
        return f"{name}: {_TROUBLES[gpu.trouble]}"
    memory = f"{size(gpu.memory_used_bytes)} of {size(gpu.memory_total_bytes)}"
    return f"{name}: load {percent(gpu.load)}, memory {memory}"


def _in_full(gpu: GpuRow) -> list[str]:
    parts = [_in_brief(gpu)]
    if not gpu.trouble:
        reasons = ", ".join(gpu.clock_reasons or ()).replace("_", " ")
        parts += [
            f"the job's part {percent(gpu.job_load)} and {size(gpu.job_memory_bytes)}; "
            f"SMs {percent(gpu.sm_activity)}, tensor cores {percent(gpu.tensor_activity)}"
            + f", FLOP utilization {percent(gpu.flop_utilization)}"
            * (gpu.flop_utilization is not None),
            f"power {power(gpu)} of {_with_unit(gpu.power_limit_watts, ' W')}, {temperature(gpu)}, "
            f"clock {clock(gpu)} of {_with_unit(gpu.clock_max_mhz, ' MHz')}"
            + (f" ({reasons})" if reasons else ""),
            _pcie(gpu),
        ]
    if gpu.nvlink_in_bytes_per_second is not None:
        traffic = (gpu.nvlink_in_bytes_per_second, gpu.nvlink_out_bytes_per_second)
        parts.append("NVLink in {}, out {}".format(*map(speed, traffic)))
    if gpu.xids:
        parts.append(f"Xid {', '.join(map(str, gpu.xids))}")
    return parts


def _pcie(gpu: GpuRow) -> str:
    if (link := gpu.pcie) is None or link.width is None:
        return f"PCIe {UNKNOWN}"
    now, best = (
        f"{_with_unit(generation)} x{_with_unit(width)}"
        for generation, width in (
            (link.generation, link.width),
            (link.generation_max, link.width_max),
        )
    )
    traffic = f"in {speed(link.in_bytes_per_second)}, out {speed(link.out_bytes_per_second)}"
    return f"PCIe {now if now == best else f'{now} of {best}'}, {traffic}"


def _balance(own: list[GpuRow]) -> str:
    ranked = sorted((gpu for gpu in own if gpu.load is not None), key=lambda gpu: gpu.load or 0.0)
    ends = [f"{percent(gpu.load)} ({gpu.label})" for gpu in ranked[:1] + ranked[-1:]]
    return f"load from {' to '.join(ends)}" if ends else "unknown"
