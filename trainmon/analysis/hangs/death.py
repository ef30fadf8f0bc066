"""Whether a process that ended has crashed, and of what."""

import os
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from posixpath import basename
from typing import Literal

from trainmon.schema.samples import Frame, Sample, Track
from trainmon.schema.tick import Cause, Exit, Tick, Traceback

_BY_A_SHELL = 128  # It adds this to the number of the signal that ended its command.
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_BEFORE_THE_LIMIT, _AFTER_THE_LIMIT = 2.0, 120.0
"""Seconds. Slurm looks at its limits twice a minute, and then gives a job 30 s to exit."""
_SAMPLE_ERROR = 0.5  # Seconds by which the time of a sample may be off.
_OUTERMOST = ("<module>", "_run_module_as_main")
_CHILDS_OUTERMOST = "process.py", "_bootstrap"
"""Where multiprocessing catches and prints what ends its child."""
_BY_SLURM: dict[str | None, Cause] = {
    "TIMEOUT": "time_limit",
    "DEADLINE": "time_limit",
    "NODE_FAIL": "node_failure",
    "OUT_OF_MEMORY": "host_memory",
    "CANCELLED": "stop_request",
    "PREEMPTED": "stop_request",
    "REQUEUED": "stop_request",
}


@dataclass(frozen=True)
class End:
    outcome: int | None = None
    """The exit status, or minus the signal."""
    oom_kill: Literal["cgroup", "host"] | None = None
    traceback: Traceback | None = None
    """The one that ended it."""
    cause: Cause | None = None
    crashed: bool = False
    slurm_state: str | None = None

    @property
    def was_stopped(self) -> bool:
        return self.cause == "stop_request"

    @property
    def was_imposed(self) -> bool:
        """The scheduler ended it, for a reason outside its code."""
        return self.cause in ("time_limit", "node_failure")

    @property
    def was_killed_for_memory(self) -> bool:
        """Only a count shows the kill, so it may have struck a stranger."""
        worker = self.traceback is not None and self.traceback.cause == "worker_killed"
        killed = worker or _signal_of(self.outcome) == signal.SIGKILL
        in_the_job = self.oom_kill == "cgroup" or self.slurm_state == "OUT_OF_MEMORY"
        return in_the_job or (self.oom_kill is not None and killed)


def end_of(ticks: Sequence[Tick]) -> End | None:
    if not ticks[-1].ended:
        return None
    seen = ticks[-1].exit or Exit(None, None)
    outcome = _outcome(seen.status)
    if outcome == 0:
        outlived = seen.slurm_state == "OUT_OF_MEMORY"  # The kill struck some other process.
        return End(outcome, seen.oom_kill, slurm_state=None if outlived else seen.slurm_state)
    traceback = _fatal(seen.tracebacks, outcome, _main_samples(ticks))
    by_slurm = _BY_SLURM.get(seen.slurm_state)
    is_at_the_limit = by_slurm is None and _is_at_the_limit(ticks)
    cause = _cause(End(outcome, seen.oom_kill, traceback), by_slurm or seen.logged, is_at_the_limit)
    crashed = bool(outcome or traceback or cause) and cause != "stop_request"
    return End(outcome, seen.oom_kill, traceback, cause, crashed, seen.slurm_state)


def _outcome(status: int | None) -> int | None:
    try:
        return None if status is None else os.waitstatus_to_exitcode(status)
    except (ValueError, OverflowError):
        return None


def _signal_of(outcome: int | None) -> int | None:
    if outcome is None or 0 <= outcome <= _BY_A_SHELL:
        return None
    return -outcome if outcome < 0 else outcome - _BY_A_SHELL


def _cause(end: End, logged: Cause | None, is_at_the_limit: bool) -> Cause | None:
    raised, ended_by = end.traceback and end.traceback.cause, _signal_of(end.outcome)
    from_outside = ended_by in (signal.SIGTERM, signal.SIGKILL) or raised == "stop_request"
    unseen = end.outcome is None and end.traceback is None
    if logged == "node_failure":
        return logged
    if logged == "time_limit" or (is_at_the_limit and (from_outside or unseen)):
        return "time_limit"
    if "stop_request" in (logged, raised) or (ended_by in _STOPS and not end.traceback):
        return logged if logged == "collective_timeout" else "stop_request"
    explained = end.traceback is not None and raised not in ("worker_killed", "worker_gone")
    if end.was_killed_for_memory and not explained:
        return "host_memory"
    return raised or logged


def _is_at_the_limit(ticks: Sequence[Tick]) -> bool:
    limit = next((tick.allowance.ends_at for tick in reversed(ticks) if tick.allowance), None)
    late = None if limit is None else ticks[-1].wall_time - limit
    return late is not None and -_BEFORE_THE_LIMIT <= late <= _AFTER_THE_LIMIT


def _main_samples(ticks: Sequence[Tick]) -> list[Sample]:
    if not ticks[-1].exit or not ticks[-1].exit.tracebacks:
        return []
    tracks = (each for tick in ticks for each in tick.tracks if each.pid == tick.job.pid)
    return [each for track in tracks if track.is_main for each in _as_read(track)]


def _as_read(track: Track) -> list[Sample]:
    """Reads fail while Python exits, and a track repeats its last stack between them."""
    whole = (each for each in track.samples if each.stack)
    return [next(same) for _, same in groupby(whole, lambda each: each.stack)]


def _fatal(
    tracebacks: Sequence[Traceback], outcome: int | None, samples: Sequence[Sample]
) -> Traceback | None:
    """A log also holds those that the job caught, and those of the programs that it ran."""
    own = [each for each in reversed(tracebacks) if each.uncaught or _may_be_fatal(each, samples)]
    uncaught = [each for each in own if each.uncaught or _starts_at_the_top(each, samples)]
    if outcome is None or _signal_of(outcome) is None:
        # A job may catch an exception, print it, and exit with a failing status of its own.
        return next(iter(uncaught or (own if outcome else ())), None)
    # A rank that its launcher stops shares the log of the one that failed.
    stopped = _signal_of(outcome) in _STOPS
    return next((e for e in uncaught if not stopped or e.cause == "stop_request"), None)


def _may_be_fatal(traceback: Traceback, samples: Sequence[Sample]) -> bool:
    """The main thread was in the function that it starts in, and not once it had been printed."""
    if not traceback.stack or any(each.name == "_worker_loop" for each in traceback.stack[:3]):
        return False
    top = _function(traceback.stack[0])
    inside = [each for each in samples if top in map(_function, each.stack)]
    since = traceback.printed_by
    went_on = since is not None and any(each.start > since + _SAMPLE_ERROR for each in inside)
    return not samples or (bool(inside) and not went_on)


def _starts_at_the_top(traceback: Traceback, samples: Sequence[Sample]) -> bool:
    """One that was caught starts in the function that caught it."""
    top = _function(traceback.stack[0])
    if not samples:
        return top[1] in _OUTERMOST
    return top == _CHILDS_OUTERMOST or any(top == _function(each.stack[0]) for each in samples)


def _function(frame: Frame) -> tuple[str, str]:
    """A traceback and a sample may spell one path and one name differently."""
    return basename(frame.file), frame.name
