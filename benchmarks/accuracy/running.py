"""Starts a case's job with timers, waits until it is steady, and removes every trace of it."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.accuracy import cgroups
from benchmarks.accuracy.case import Case
from benchmarks.accuracy.environments import interpreter
from benchmarks.accuracy.timeline import Timeline
from tests.nvml.card import TORCH_SIDE, Card, Speed
from tests.support.torchrun import LOOPBACK, signal_all, torchrun_arguments
from trainmon.demo.launch import job_environment
from trainmon.launch.admission import HOOK_FOLDER
from trainmon.lifetime import die_with_parent
from trainmon.probes.clock import now

_TIMERS = Path(__file__).resolve().parent / "timers"
_ON_DISK = "/var/tmp"
"""/tmp is often in memory, where no read is slow."""
_PATIENCE = 90
_WARM_STEPS, _HUNG_SECONDS = 3, 2.0
WARM_SECONDS = 1.0
DRIVER = {"ACCURACY_DRIVER": str(TORCH_SIDE)}
"""With this, the timers' hook gives torch the simulated CUDA device."""


class JobFailed(Exception):
    pass


@dataclass(frozen=True)
class Job:
    process: subprocess.Popen
    folder: Path
    timeline: Timeline
    groups: dict[str, Path]
    card: Card | None = None
    """Its own simulated one."""

    def wait_until(self, condition: Callable[[list[float]], bool], what: str) -> None:
        """`condition` is given the times of the steps so far."""
        deadline = now() + _PATIENCE
        while not condition(self.timeline.steps()):
            if self.has_ended() or now() > deadline:
                raise self.failure(what)
            time.sleep(0.1)

    def has_ended(self) -> bool:
        # Not reaped here, so that the process group's id stays the job's own.
        return bool(os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))

    def failure(self, what: str) -> JobFailed:
        output = (self.folder / "output").read_text(errors="replace")
        return JobFailed(f"The job did not {what}. It printed:\n{output[-1500:]}")

    def wait_for_step_after(self, moment: float) -> None:
        self.wait_until(lambda steps: steps[-1] > moment, "go on stepping")

    def wait_for_training(self) -> None:
        self.wait_until(lambda steps: len(steps) >= _WARM_STEPS, "begin to train")

    def end(self) -> None:
        self.send(signal.SIGKILL)
        os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOWAIT)

    def send(self, number: signal.Signals) -> None:
        signal_all(self.process.pid, number)


def settle(job: Job, case: Case) -> None:
    """Brings a job to the state in which it is watched. Limits wait, so as not to slow imports."""
    job.wait_for_training()
    if case.cpu_quota:
        cgroups.limit_cpu(job.groups["cpu"], case.cpu_quota)
    if case.hangs:
        job.wait_until(lambda steps: now() - steps[-1] > _HUNG_SECONDS, "hang")
    else:
        time.sleep(WARM_SECONDS)
    if case.memory_headroom:
        cgroups.limit_memory(job.groups["memory"], case.memory_headroom)


@contextlib.contextmanager
def started(case: Case, twin: bool = False) -> Iterator[Job]:
    limits = {} if twin else {"cpu": case.cpu_quota, "memory": case.memory_headroom}
    with contextlib.ExitStack() as stack:
        groups = {
            name: stack.enter_context(cgroups.new_group(name))
            for name, limit in limits.items()
            if limit
        }
        command = [*_starter(case), case.script, *case.arguments, *["--fixed"] * twin]
        has_own_variables = twin and case.twin_variables is not None
        variables = case.twin_variables if has_own_variables else case.variables
        timers = {"phases": case.phases, "compiles": case.compiles}
        timers["rank"] = None if case.ranks == 1 else case.odd_rank or 0
        gpus = case.device != "cpu"
        yield stack.enter_context(launched(command, variables, timers, gpus=gpus, groups=groups))


@contextlib.contextmanager
def launched(
    command: list[str | Path],
    variables: dict[str, str],
    timers: dict[str, object],
    *,
    cwd: Path | None = None,
    gpus: bool = False,
    groups: dict[str, Path] | None = None,
    card: Speed | None = None,
) -> Iterator[Job]:
    """`timers` are arguments of `phase_timers.start`. Without `cwd` it runs in its own folder."""
    groups = groups or {}

    def before_exec() -> None:
        die_with_parent()
        for group in groups.values():
            cgroups.join(group)

    parent = _ON_DISK if os.access(_ON_DISK, os.W_OK) else None
    with (
        tempfile.TemporaryDirectory(prefix="trainmon-accuracy-", dir=parent) as folder,
        contextlib.closing(Timeline(Path(folder, "call-sites"))) as timeline,
        open(f"{folder}/output", "w") as output,
    ):
        environment = job_environment(gpus or bool(card))
        environment |= _variables(variables, timers, folder, timeline)
        own_card = card and Card(Path(folder, "gpu"), card)
        if own_card:
            environment |= own_card.job_variables(command[0]) | DRIVER
        with subprocess.Popen(
            command,
            cwd=cwd or folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=before_exec,
        ) as process:
            try:
                yield Job(process, Path(folder), timeline, groups, own_card)
            finally:
                signal_all(process.pid, signal.SIGKILL)


def _starter(case: Case) -> list[str]:
    by_torchrun = case.ranks > 1 and not case.starts_its_ranks
    return [interpreter(case.environment), *(torchrun_arguments(case.ranks) if by_torchrun else ())]


def _variables(
    own: dict[str, str], timers: dict[str, object], folder: str, timeline: Timeline
) -> dict[str, str]:
    logs = {"log": timeline.path, "sites": str(timeline.sites)}
    return {
        **own,
        "TMPDIR": folder,
        "HF_HUB_OFFLINE": "1",
        **LOOPBACK,
        "PYTHONPATH": os.pathsep.join(filter(None, [str(_TIMERS), own.get("PYTHONPATH")])),
        "ACCURACY_ADMIT": str(HOOK_FOLDER / "sitecustomize.py"),
        "ACCURACY_TIMERS": json.dumps(logs | timers),
    }
