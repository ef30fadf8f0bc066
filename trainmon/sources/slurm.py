"""Finds a Slurm job's nodes, and joins each with a step of our own."""

import os
import re
import subprocess

from trainmon.errors import UserError, reason_of
from trainmon.probes.masking.patterns import printable
from trainmon.sources.routes import Request, Route, searching

_JOB_ID = re.compile(r"[0-9]{1,12}([_+][0-9]{1,9})?")
_PATIENCE = 30.0
_OF_THE_CLUSTER = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
_STEP = (
    *("--overlap", "--whole", "--nodes=1", "--ntasks=1", "--mpi=none"),
    *("--job-name=trainmon", "--quiet", "--unbuffered", "--chdir=/"),
)


def slurm_routes(job: str, request: Request) -> list[Route]:
    number, nodes = _running(job)
    # A step that fails would become the derived exit code of the user's job.
    return [
        Route(
            node,
            [
                [
                    *("srun", f"--jobid={number}", f"--nodelist={node}", *_STEP),
                    *searching(request, ("--in-slurm-job", f"{number}:{node}"), status="0"),
                ]
            ],
            environment=_environment(),
        )
        for node in _ask("scontrol", "show", "hostnames", nodes).split()
    ]


def _running(job: str) -> tuple[str, str]:
    """Its own number, which for an array's task is not the one that people see, and its nodes."""
    if not _JOB_ID.fullmatch(job):
        raise UserError(f"--slurm {job!r} is not a job id such as 4711 or 4711_3.")
    listed = _ask("squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%A|%i|%T|%N")
    rows = [row for line in listed.splitlines() if len(row := line.strip().split("|")) == 4]
    running = [row for row in rows if row[2] == "RUNNING"]
    if len(running) > 1:
        tasks = ", ".join(row[1] for row in running[:8])
        raise UserError(f"Slurm job {job} has {len(running)} running parts. Give one: {tasks}.")
    if not running:
        state = f"is {printable(rows[0][2]).lower()}, not running" if rows else "is not known"
        raise UserError(f"Slurm job {job} {state}.")
    return running[0][0], running[0][3]


def _environment() -> dict[str, str]:
    """Inside another allocation, its variables would shape our step, or label its output."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in _OF_THE_CLUSTER or not name.startswith(("SLURM_", "SRUN_", "SQUEUE_"))
    }


def _ask(*command: str) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=_environment(),
            timeout=_PATIENCE,
            check=False,
        )
    except OSError as error:
        raise UserError(f"--slurm needs {command[0]}: {reason_of(error)}.") from error
    except subprocess.TimeoutExpired as error:
        raise UserError(f"{command[0]} did not answer within {_PATIENCE:.0f} s.") from error
    if done.returncode:
        reason = printable(done.stderr.strip().rpartition("\n")[2]).rstrip(".")
        raise UserError(f"{command[0]} failed: {reason or 'it gave no reason'}.")
    return done.stdout
