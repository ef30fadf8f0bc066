"""The table of `trainmon top`, for the screen and as text."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import cast

from trainmon.render import wording
from trainmon.render.jobs import short_command
from trainmon.render.layout import aligned
from trainmon.render.tables import Cell, Table, figure, identifier, table
from trainmon.schema.gpu import gpu_number
from trainmon.schema.top import Top, TopRow
from trainmon.units import UNKNOWN, core_list, counted, number, percent

NO_JOBS = "No training job was found."
_TITLES = cast(Mapping[str, str], wording.TITLES)
_INTERPRETER = re.compile(r"^python[0-9.]* (-[um] )*(?=[^-])")
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))


def top_table(jobs: Sequence[TopRow], hosts: bool, titles: bool) -> Table:
    """With `titles` a verdict is in words, and otherwise the name of its kind."""
    columns: dict[str, Callable[[TopRow], Cell]] = {
        "Host": lambda job: Cell(job.host if hosts else UNKNOWN),
        "Slurm": lambda job: Cell(job.slurm_job or UNKNOWN),
        "PID": lambda job: identifier(job.pid),
        "User": lambda job: Cell(job.user or UNKNOWN),
        "GPUs": lambda job: Cell(_gpus(job)),
        "Load": lambda job: figure(job.gpu_load, percent),
        "Steps/s": lambda job: figure(job.steps_per_second, number),
        "Left": lambda job: figure(job.seconds_left, _brief),
        "Verdict": lambda job: Cell(verdict(job, titles)),
        "Cost": lambda job: figure(job.cost, percent),
        "Age": lambda job: figure(job.seconds_since_look, _brief),
        "Line": lambda job: Cell(job.line or UNKNOWN),
        "Command": lambda job: Cell(_INTERPRETER.sub("", short_command(job.command))),
    }
    return table("Training jobs", jobs, columns)


def verdict(job: TopRow, titles: bool = True) -> str:
    """A question mark says that it was reached without stacks."""
    if job.verdict is None:
        return "…"
    if job.stacks_problem and job.verdict == "unknown":
        return "No stacks" if titles else "no stacks"
    words = _TITLES.get(job.verdict, job.verdict) if titles else job.verdict
    return f"{words}?" if job.stacks_problem else words


def totals(jobs: Sequence[TopRow]) -> str:
    parts = [counted(len(jobs), "job")]
    if cards := sum(job.cards for job in jobs):
        parts[0] += f" on {counted(round(cards, 1), 'GPU')}"
    if lost := round(sum(job.lost_cards for job in jobs), 1):
        parts.append(f"{counted(lost, 'GPU')} lost")
    if waiting := sum(job.verdict is None for job in jobs):
        parts.append(f"{waiting} to look at")
    return ", ".join(parts)


def top_text(top: Top, hosts: bool) -> str:
    if not top.jobs:
        return ""
    lines = [*aligned(top_table(top.jobs, hosts, titles=False).texts), ""]
    for job in top.jobs:
        if job.summary and job.verdict != "healthy":
            lines.append(f"{f'{job.host}:' * hosts}{job.pid}: {job.summary}")
    return "\n".join(lines).rstrip() + "\n"


def _gpus(job: TopRow) -> str:
    if not job.gpus:
        return UNKNOWN
    if any(gpu.mig_instance is not None for gpu in job.gpus):
        return ",".join(gpu_number(gpu.index, gpu.mig_instance) for gpu in job.gpus)
    return core_list(gpu.index for gpu in job.gpus)


def _brief(seconds: float | None) -> str:
    """In four characters or so: 40s, 12m, 3.5h, 14h, 2.1d."""
    if seconds is None:
        return UNKNOWN
    for unit, length in _UNITS:
        if (amount := seconds / length) >= 1:
            return f"{amount:.{1 if amount < 9.95 and unit != 'm' else 0}f}{unit}"
    return f"{seconds:.0f}s"
