"""Asks Slurm about a job, and joins each of its nodes with a step of our own."""

import os
import re
import socket
import subprocess
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from trainmon.errors import UserError, reason_of
from trainmon.probes.masking.patterns import printable
from trainmon.sources.routes import Request, Route, resumable, searching

_JOB_ID = re.compile(r"[0-9]{1,12}([_+][0-9]{1,9})?")
_PATIENCE = 30.0
_OF_THE_CLUSTER = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
_STEP = (
    *("--overlap", "--whole", "--nodes=1", "--ntasks=1", "--mpi=none"),
    *("--job-name=trainmon", "--quiet", "--unbuffered", "--chdir=/"),
)
_OUTLIVE_SIGNALS = 'trap "" USR1 USR2; trap : HUP INT QUIT TERM; '
"""`--signal` warns every step. A step that it killed would set the job's derived exit code."""
_HAS_OVERLAP, _SHARES_EVERYTHING = (20, 11), (22, 5)
_BUSY = re.compile(r"nodes are busy|temporarily disabled|immediate", re.I)
_ALLOCATION = re.compile(r"^ +Nodes=(\S+) CPU_IDs=\S* Mem=\S* GRES=(\S*)$", re.M)
_GPUS = re.compile(r"(?:^|,)(gpu|shard|mps)(?::[^:,(]+)?:([0-9]+)(?=[(,]|$)")
_STATUS = "JobArrayID:|,State:|,RestartCnt:|,exit_code:|,Reason:|"
_LISTED_STEP = re.compile(
    r"^StepId=(?P<job>[0-9_]+)(?:\+[0-9]+)?\.(?P<number>[0-9]+)\S* .*? NodeList=(?P<nodes>\S+)"
    r".* SrunHost:Pid=(?P<host>[^\s.:]+)\S*:(?P<pid>[0-9]+)",
    re.M,
)


class Status(NamedTuple):
    """What squeue says of a job."""

    label: str
    state: str
    restarts: int
    exit_status: int | None
    """Of its batch script, as wait() gives it."""
    reason: str


class Step(NamedTuple):
    """A step of the user's."""

    job: str
    number: str
    nodes: tuple[str, ...]


class _Part(NamedTuple):
    """A job, a task of an array, or a component of a heterogeneous job."""

    number: str
    """Its own, which is not always the one that people see."""
    label: str
    state: str
    nodes: str

    @property
    def leader(self) -> str:
        return self.label.partition("+")[0] if "+" in self.label else self.number

    @property
    def options(self) -> list[str]:
        component = self.label.partition("+")[2]
        return [f"--jobid={self.leader}", *([f"--het-group={component}"] if component else [])]


def slurm_routes(
    job: str,
    request: Request,
    step: Step | None = None,
    more: Callable[[str], Sequence[str]] = lambda node: (),
) -> list[Route]:
    """One for each node of the job, or of `step`. `more` gives a node's further arguments."""
    parts, version = _running(job), _version()
    nodes = {part: _hostnames(part.nodes) for part in parts}
    hosts = ",".join(dict.fromkeys(node for each in nodes.values() for node in each))
    too_old = (
        "Before Slurm 22.05, no step can share the GPUs and memory that the job uses. "
        f"Go through ssh: --host {hosts}"
    )
    if version < _HAS_OVERLAP:
        raise UserError(too_old)
    # Such a step would wait until the job's own has ended.
    patience = ["--immediate=3"] if version < _SHARES_EVERYTHING else []
    # The tasks of any component may carry the leader's number.
    numbers = ",".join(dict.fromkeys(n for part in parts for n in (part.leader, part.number)))
    routes: dict[str, Route] = {}
    for part in parts:
        gres = dict(_gres_by_node(part.number))
        for node in nodes[part]:
            if step and len(parts) == 1 and node not in step.nodes:
                continue
            place = f"{numbers}:{node}" + (f":{step.number}" if step else "")
            arguments = ["--in-slurm-job", place, *more(node)]
            srun = ["srun", *part.options, f"--nodelist={node}", *_STEP, *patience]
            srun += _gres_options(node, gres)
            route = resumable(partial(_step, node, srun, arguments), request)
            routes.setdefault(
                node, route._replace(explanations=((_BUSY, too_old),) * len(patience))
            )
    return list(routes.values())


def steps_can_wait() -> bool:
    """Before 22.05, a step of ours that came first would hold up those of the job."""
    return _version() >= _SHARES_EVERYTHING


def status_of(job: str) -> list[Status]:
    """Of each of its tasks or components. Raises UserError if Slurm does not know it."""
    _check_id(job)
    listed = _ask("squeue", "--noheader", "--states=all", f"--jobs={job}", f"--Format={_STATUS}")
    rows = (printable(line).split("|") for line in listed.splitlines())
    found = [
        Status(row[0], row[1], int(row[2]), _wait_status(row[3]), row[4])
        for row in rows
        if len(row) > len(Status._fields) and row[2].isdecimal()
    ]
    return [each for each in found if each.label == job] if "+" in job else found


def step_started_by(pids: Sequence[int], job: str | None) -> Step | None:
    """The step of an srun among these processes of this host. Without `job`, any job's."""
    listed = _ask("scontrol", "--oneliner", "show", "step", *([job] if job else []))
    ours = {(socket.gethostname().partition(".")[0], str(pid)) for pid in pids}
    found = [each for each in _LISTED_STEP.finditer(listed) if each.group("host", "pid") in ours]
    if not found:
        return None
    nodes = tuple(node for each in found for node in _hostnames(each["nodes"]))
    return Step(found[0]["job"], found[0]["number"], nodes)


def _wait_status(text: str) -> int | None:
    """squeue prints the number that wait() gave or, in newer releases, STATUS:SIGNAL."""
    if found := re.fullmatch(r"([0-9]{1,5})(?::([0-9]{1,3}))?", text):
        return int(found[1]) if found[2] is None else int(found[1]) << 8 | int(found[2])
    return None


def _check_id(job: str) -> None:
    if not _JOB_ID.fullmatch(job):
        raise UserError(f"--slurm {job!r} is not a job id such as 4711, 4711_3 or 4711+1.")


def _step(node: str, srun: Sequence[str], arguments: Sequence[str], request: Request) -> Route:
    # A step that fails, or is killed, would become the derived exit code of the user's job.
    collector = searching(request, arguments, status="0", at_first=_OUTLIVE_SIGNALS)
    return Route(node, [[*srun, *collector]], environment=_environment(), may_be_cut=False)


def _running(job: str) -> list[_Part]:
    """A heterogeneous job's number means all its components."""
    _check_id(job)
    listed = _ask("squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%A|%i|%T|%N")
    rows = (line.strip().split("|") for line in listed.splitlines())
    parts = [_Part(*row) for row in rows if len(row) == len(_Part._fields)]
    if "+" in job:  # squeue lists them all, whichever is asked for.
        parts = [part for part in parts if part.label == job]
    running = [part for part in parts if part.state == "RUNNING"]
    if not running:
        state = f"is {printable(parts[0].state).lower()}, not running" if parts else "is not known"
        raise UserError(f"Slurm job {job} {state}.")
    if len(running) > 1 and "+" not in running[0].label:
        tasks = ", ".join(part.label for part in running[:8])
        raise UserError(f"Slurm job {job} has {len(running)} running parts. Give one: {tasks}.")
    return sorted(running, key=lambda part: int(part.number))


class Running(NamedTuple):
    label: str
    start: str
    """It tells a requeued job from its earlier run."""


def running_jobs() -> list[Running]:
    """The user's own. Each task of an array is one, and so is a whole heterogeneous job."""
    user = os.environ.get("SUDO_UID", str(os.getuid()))
    listed = _ask("squeue", "--noheader", f"--user={user}", "--states=RUNNING", "--format=%i|%S")
    rows = (line.strip().partition("|") for line in listed.splitlines())
    starts = {label.partition("+")[0]: start for label, _, start in rows}
    return [Running(*each) for each in starts.items() if _JOB_ID.fullmatch(each[0])]


def _gres_options(node: str, gres: dict[str, str]) -> list[str]:
    if node not in gres:
        return []
    # 22.05 refuses a count that any other node lacks, though the step is not to run there.
    unlike = ",".join(other for other in gres if gres[other] != gres[node])
    return [f"--gres={gres[node]}", *([f"--exclude={unlike}"] if unlike else [])]


def _gres_by_node(number: str) -> Iterator[tuple[str, str]]:
    """Unless a step asks for its node's GPUs, it inherits the count of the job, or of one task.

    Their type is left out: a step may not name one that the job did not.
    """
    records = _ask("scontrol", "--details", "show", "job", number).split("\n\n")
    own = next((each for each in records if each.lstrip().startswith(f"JobId={number} ")), "")
    for nodes, held in _ALLOCATION.findall(own):
        counts: dict[str, int] = {}
        for name, count in _GPUS.findall(held):
            counts[name] = counts.get(name, 0) + int(count)
        if counts or not held:
            gres = ",".join(f"{name}:{count}" for name, count in counts.items()) or "none"
            yield from ((node, gres) for node in _hostnames(nodes))


def _hostnames(nodes: str) -> list[str]:
    return _ask("scontrol", "show", "hostnames", nodes).split()


def _version() -> tuple[int, int]:
    found = re.search(r"([0-9]+)\.([0-9]+)", _ask("srun", "--version"))
    return (int(found[1]), int(found[2])) if found else _SHARES_EVERYTHING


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
