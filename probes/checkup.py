"""Tries each source once, for `trainmon doctor`."""

import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from functools import partial

from trainmon.probes.clock import now
from trainmon.probes.cpython.interpreter import find_interpreter
from trainmon.probes.gpu.probe import GpuProbe
from trainmon.probes.guard import Guarded, Unavailable
from trainmon.probes.linux import procfs, refusal, versions
from trainmon.probes.linux.limits import LimitsProbe
from trainmon.probes.linux.target import find_target
from trainmon.probes.masking.patterns import printable
from trainmon.probes.ranks.finder import JobFinder
from trainmon.probes.stacks.pyspy import PySpy, find_binary
from trainmon.probes.stacks.traces import tracks_of
from trainmon.probes.trainer import NO_SCHEDSTAT
from trainmon.schema.checkup import Check
from trainmon.torn import TornStacks

_PATIENCE = 15.0
_Answer = tuple[bool, str] | tuple[bool, str, str | None]
_SUDO = "trainmon attach PID --sudo"


def check_up(pid: int | None) -> Iterator[Check]:
    """Raises UserError for a PID that names no job."""
    if pid is not None and (hidden := refusal.hidden(pid)) and procfs.stat(pid) is None:
        yield Check("process", False, *hidden)
        return
    checks: dict[str, Callable[[], _Answer]] = {"py-spy": _py_spy}
    if pid is None:
        checks |= {"stacks": _rights, "processes": _visibility}
        subject, of_it = os.getpid(), _OF_ANY
    else:
        finder = JobFinder(find_target(pid))
        subject, of_it = next(iter(finder.job.trainers), finder.root).pid, _OF_A_JOB | _OF_ANY
    checks |= {name: partial(check, subject) for name, check in of_it.items()}
    checks["gpu"] = _gpus
    for name, check in checks.items():
        guard: Guarded[_Answer] = Guarded(name)
        guard.ask(check)
        try:
            yield Check(name, *guard.answer(now() + _PATIENCE))
        except Unavailable as problem:
            yield Check(name, False, str(problem))


def _py_spy() -> _Answer:
    binary = find_binary()
    said = subprocess.run([binary, "--version"], capture_output=True, text=True, check=True).stdout
    return True, printable(f"{said.strip()}, at {binary}.")


def _rights() -> _Answer:
    scope = refusal.yama_scope()
    setting = f"kernel.yama.ptrace_scope is {scope}"
    if scope == 3:
        return False, f"{setting}, which admits nobody until a reboot."
    if refusal.may_trace():
        return True, "Any job's may be read."
    if not scope:
        return True, "Those of your own jobs may be read."
    if scope == 1:
        return (
            False,
            f"{setting}, so --sudo is needed, unless trainmon starts the job.",
            "trainmon run -- COMMAND",
        )
    return False, f"{setting}, which admits root alone.", _SUDO


def _visibility() -> _Answer:
    if refusal.hides_processes():
        return False, "/proc is mounted with hidepid, which hides other users' jobs.", _SUDO
    return True, "All are visible."


def _stacks(pid: int) -> _Answer:
    run = PySpy(threading.Event()).record(pid, rate=20, seconds=1)
    if tracks_of(run, TornStacks(pid), set()):
        return True, f"py-spy reads those of PID {pid}."
    return False, *refusal.explain_failure(pid, run.complaint)


def _counters(pid: int) -> _Answer:
    version = versions.python_version({path for path, _ in procfs.mapped_files(pid) or ()})
    if find_interpreter(pid):
        return True, f"The loop counters of Python {version or '3'} can be read."
    if not procfs.may_read_memory(pid):
        return False, "Loop counters take the same rights as stacks."
    return False, f"trainmon cannot read the counters of this Python ({version or 'unknown'})."


def _io(pid: int) -> _Answer:
    if procfs.fields(f"/proc/{pid}/io"):
        return True, "The job's reads and writes are counted."
    if not os.path.exists("/proc/self/io"):
        return False, "This kernel counts no process's reads and writes."
    return False, "The job's reads take its own user, or root.", _SUDO.replace("PID", str(pid))


def _scheduler(pid: int) -> _Answer:
    if (procfs.read(f"/proc/{pid}/schedstat") or "").split()[2:] in ([], ["0"]):
        return False, NO_SCHEDSTAT
    return True, "Waits for a core are counted."


def _limits(pid: int) -> _Answer:
    quota = LimitsProbe(pid).read().quota
    return True, f"The CPU quota is {quota.cores:g}." if quota else "The cgroup sets no CPU quota."


def _gpus() -> _Answer:
    probe = GpuProbe(threading.Event())
    try:
        gpus, _, problems = probe.read(())
    finally:
        probe.close()
    cards = ", ".join(f"{gpu.label} ({gpu.name})" for gpu in gpus)
    return not problems, " ".join(problems) or f"{cards}."


_OF_A_JOB = {"stacks": _stacks, "steps": _counters, "io": _io}
_OF_ANY = {"scheduler": _scheduler, "limits": _limits}
