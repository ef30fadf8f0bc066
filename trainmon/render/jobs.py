"""The table of training jobs."""

import re
from collections.abc import Sequence

from trainmon.render.tables import Cell, Table, figure, identifier, table
from trainmon.schema.jobs import JobRow
from trainmon.units import UNKNOWN, percent, size, timespan

NO_JOBS = "No process of yours has loaded torch on this host."


def job_table(jobs: Sequence[JobRow]) -> Table:
    return table(
        "Training jobs",
        jobs,
        {
            "PID": lambda job: identifier(job.pid),
            "User": lambda job: Cell(job.user or UNKNOWN),
            "Ranks": lambda job: figure(len(job.trainers), str),
            "Workers": lambda job: figure(len(job.workers), str),
            "CUDA": lambda job: Cell("yes" if job.cuda else UNKNOWN),
            "CPU": lambda job: figure(job.cpu, percent),
            "Memory": lambda job: figure(job.memory_bytes, size),
            "For": lambda job: Cell(timespan(job.seconds), job.seconds),
            "Command": lambda job: Cell(short_command(job.command)),
        },
    )


def short_command(command: str) -> str:
    """The folders of the interpreter and the script would crowd out the rest."""
    return re.sub(r"(?<!\S)/\S*/(?=python\S*|torchrun\b|\S+\.py\b)", "", command)
