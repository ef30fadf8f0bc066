"""Phrases that the text report, the HTML report and the screen share."""

import textwrap
from collections import Counter

from msgspec.structs import asdict

from trainmon.render import gpu_wording, outlook_wording
from trainmon.render.rank_wording import scope
from trainmon.rules import catalogue
from trainmon.schema.detail import ExcerptLine, Whose
from trainmon.schema.pace import Epoch, Run, Steps, StepSource, ValidationPass
from trainmon.schema.report import HANGS, Action, Event, Finding, Kind, Opportunity, Report, Speedup
from trainmon.units import (
    UNKNOWN,
    amount,
    cores_used,
    counted,
    duration,
    local_time,
    number,
    percent,
    size,
    speed,
    timespan,
)

TITLES = catalogue.TITLES
STEP_SOURCES: dict[StepSource, str] = {
    "counter": "loop counter",
    "optimizer": "optimizer's count",
    "queue": "loader queue",
    "cycles": "stack cycles",
}
ALREADY_FAILED: dict[Kind, str] = {"crashed": "the run is over", "diverged": "nothing is learned"}
"""What has already gone wrong, with the words that take the place of a cost."""

SHARES_OF: dict[Whose, str] = {
    "trainer": "share of the trainer's time",
    "worker": "share of a worker's time",
    "thread": "share of a side thread's time",
    "helper": "share of a child process's time",
}


def headline(report: Report) -> str:
    if report.verdict in (*HANGS, *ALREADY_FAILED):  # Its rate is from before, or is of no use.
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
    if report.run:
        rows.append(("Run", _run(report.run)))
    if report.validation:
        rows.append(("Validates", _validation(report.validation)))
    rows += outlook_wording.pauses(report)
    rows += outlook_wording.learning(report)
    rows += outlook_wording.past(report)
    if report.loader:
        known = (f"{k}={v}" for k, v in asdict(report.loader).items() if v is not None)
        rows.append(("Loader", ", ".join(known) or "unknown"))
    return rows + [("Recurs", _event(each)) for each in report.events]


def _steps(steps: Steps) -> str:
    others = ", ".join(f"{number(rate)} {unit}" for unit, rate in other_rates(steps).items())
    also = f" ({others})" if others else ""
    text = f"{number(steps.per_second)} a second{also}, from the {STEP_SOURCES[steps.source]}"
    return text + f"; {steps.accumulation} steps an update" * ((steps.accumulation or 0) > 1)


def other_rates(steps: Steps) -> dict[str, float]:
    """By unit, those that are known and say something new."""
    updates = steps.updates_per_second
    rates = {
        "environment steps": steps.environment_steps_per_second,
        "updates": None if updates == steps.per_second else updates,
        "samples": steps.samples_per_second,
        "tokens": steps.tokens_per_second,
    }
    return {unit: rate for unit, rate in rates.items() if rate is not None}


def _run(run: Run) -> str:
    return ", ".join(outlook_wording.run_counts(run) + outlook_wording.run_times(run)) or "unknown"


def _validation(under_way: ValidationPass) -> str:
    left = "" if under_way.seconds_left is None else f", {timespan(under_way.seconds_left)} left"
    return f"batch {under_way.step} of {under_way.steps}{left}"


def _epoch(epoch: Epoch, findings: list[Finding]) -> str:
    text = f"{epoch.steps} steps" if epoch.step is None else f"step {epoch.step} of {epoch.steps}"
    if epoch.seconds_left is not None:
        text += f", {timespan(epoch.seconds_left)} left"
    if epoch.seconds:
        text += f"; {timespan(epoch.seconds)} an epoch"
        if speedup := first_gain(findings[0]) if findings else None:
            best, worst = (timespan(epoch.seconds / by) for by in (speedup.high, speedup.low))
            text += f", or {best} to {worst} after the first fix"
    return text


def _event(event: Event) -> str:
    every, each = timespan(event.period_seconds), timespan(event.length_seconds)
    at = f", at {event.location}" if event.location else ""
    source = ", by the job's own records" if event.source == "log" else ""
    return f"{event.kind} every {every}, {each} each{at}{source}"


def worth(finding: Finding) -> str:
    return _cost_and_gain(finding) + ", low confidence" * (finding.confidence == "low")


def _cost_and_gain(finding: Finding) -> str:
    if finding.kind in HANGS:
        return "no progress"
    if finding.kind in ALREADY_FAILED:
        return ALREADY_FAILED[finding.kind]
    if not finding.cost:
        return "a coming failure"
    cost = f"costs {percent(finding.cost)}"
    if (speedup := first_gain(finding)) is None:
        return cost
    return f"{cost}, fix gains {gain(speedup)}"


def first_gain(finding: Finding) -> Speedup | None:
    return (finding.actions[0].speedup if finding.actions else None) or finding.speedup


def gain(speedup: Speedup) -> str:
    low, high = (f"{each:.{1 if each < 10 else 0}f}" for each in (speedup.low, speedup.high))
    return f"{low if low == high else f'{low}-{high}'}x"


def advice(finding: Finding, prices: bool = True) -> list[str]:
    """Each action with its gain. Reports of release 0.2.0 have only the sentences."""
    texts = (f"{action(e)} {price(e)}".strip() if prices else action(e) for e in finding.actions)
    return list(texts) or finding.advice


def action(each: Action | Opportunity) -> str:
    """The warning comes first, so that a line that is cut off still has it."""
    warning = "(Changes training) " if each.effect == "training" else ""
    return warning + each.text + (f" Gains {gain(each.speedup)}." if each.speedup else "")


def price(each: Action | Opportunity) -> str:
    """Nothing if its text says it already."""
    return "" if not each.price or each.price in each.text else each.price


def excerpt(
    source: list[ExcerptLine], line: int = 0, most: int | None = None
) -> list[tuple[int, str, str]]:
    """Each line's number, text and share, or those of the `most` that are nearest to `line`."""
    nearest = sorted(source, key=lambda each: abs(each.line - line))[:most]
    lines = sorted(nearest, key=lambda each: each.line)
    texts = textwrap.dedent("\n".join(each.text for each in lines)).split("\n")
    return [
        (each.line, text, percent(each.share) if each.share >= 0.005 else "")
        for each, text in zip(lines, texts, strict=False)
    ]


def watched(report: Report) -> str:
    window = report.window
    parts = [f"{duration(window.seconds)} up to {local_time(window.end)}"]
    if window.samples is not None:
        parts.append(f"{window.samples} samples")
    if window.own_cpu is not None:
        parts.append(f"trainmon used {percent(window.own_cpu)} of a core")
    return ", ".join(parts) + ("; the job has ended" if window.job_ended else "")


def own_cost(report: Report) -> str:
    cost, rate = report.window.own_cpu, report.window.samples_per_second
    text = "own cost " + (UNKNOWN if cost is None else f"{cost:.1%}") + " of a core"
    return text if rate is None else f"{text}, {rate:.0f} samples/s"


def of_rank(title: str, report: Report) -> str:
    return title if report.rank is None else f"{title} of rank {report.rank}"


def facts(report: Report) -> list[tuple[str, str]]:
    job = report.job
    in_slurm = f", Slurm job {job.slurm_job}" if job.slurm_job else ""
    return [
        ("Job", f"{job.command} (PID {job.pid} on {job.host}{in_slurm})"),
        ("Watched", watched(report)),
        *(
            [("Ranks", f"{scope(report)}; the rest is of rank {report.rank}")]
            if report.ranks
            else []
        ),
        *progress(report),
        *resources(report),
        *unread(report),
    ]


def unread(report: Report) -> list[tuple[str, str]]:
    return [("Not read", each.reason) for each in report.missing] + [
        ("Note", note) for note in report.notes
    ]


def system(report: Report) -> list[tuple[str, str]]:
    if (known := report.system) is None:
        return []
    cores = report.cpu and report.cpu.host_cores
    cards = Counter(gpu.name for gpu in report.gpus)
    hardware = [
        known.cpu,
        counted(cores, "core") if cores else None,
        f"{size(known.memory_bytes)} of memory" if known.memory_bytes else None,
        *(f"{count} x {name}" for name, count in cards.items()),
    ]
    versions = {"Python": known.python, "torch": known.torch, "CUDA": known.cuda}
    versions |= {"NVIDIA driver": known.gpu_driver, "Linux": known.kernel}
    rows = {
        "Hardware": ", ".join(filter(None, hardware)),
        "Versions": ", ".join(f"{name} {each}" for name, each in versions.items() if each),
    }
    return [(name, text) for name, text in rows.items() if text]


def gaps(report: Report) -> list[str]:
    """What could not be read or trusted."""
    missing = sorted(report.missing, key=lambda each: each.source != "stacks")
    return report.notes + [each.reason for each in missing]


def resources(report: Report) -> list[tuple[str, str]]:
    cpu, io = report.cpu, report.io
    rows = gpu_wording.rows(report)
    if cpu:
        host = f" (the host has {cpu.host_cores})" if cpu.host_cores else ""
        rows.append(
            (
                "CPU",
                f"{cores_used(cpu.used_cores)} of {amount(cpu.allowed_cores)} allowed cores{host}",
            )
        )
    if report.memory:
        rows.append(("Memory", outlook_wording.memory(report.memory)))
    disk = (
        f"read {speed(io.disk_read_bytes_per_second)}, write "
        f"{speed(io.disk_write_bytes_per_second)}, busy {percent(io.disk_busy)}; "
        f"the job reads {speed(io.job_read_bytes_per_second)}"
    )
    network = (
        f"in {speed(io.network_in_bytes_per_second)}, out {speed(io.network_out_bytes_per_second)}"
    )
    return [*rows, ("Disk", disk), ("Network", network)]
