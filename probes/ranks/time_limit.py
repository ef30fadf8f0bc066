"""When Slurm will end a job: by its own word or, where it cannot be asked, by a variable."""

import logging
import os
import re
import subprocess
import threading
import time
from functools import lru_cache
from typing import NamedTuple

from trainmon.lifetime import die_with_parent
from trainmon.probes.clock import now
from trainmon.probes.linux import procfs
from trainmon.probes.ranks.slurm import job_number

_log = logging.getLogger(__name__)
_TIME_LEFT = re.compile(r"(?:([0-9]+)-)?(?:([0-9]+):)?([0-9]+):([0-9]+)")
_PATIENCE = 10.0  # Seconds, as long as Slurm's own clients wait by default.
_LONGEST_REST, _SHORTEST_REST = 300.0, 30.0  # Seconds. A whole cluster shares the controller.
_NO_LIMIT = 365 * 86400  # Seconds after its start, at which Slurm puts the end of such a job.
_MOST_JOBS = 64  # Whose answers are kept. One host runs fewer at a time.
_SHARING = threading.Lock()


class TimeLimit(NamedTuple):
    job: str | None = None
    ends_at: float | None = None
    confirmed: bool = False


class TimeLimitProbe:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._at_start: TimeLimit | None = None

    def read(self) -> TimeLimit:
        """It never waits for Slurm."""
        if self._at_start is None:
            self._at_start = TimeLimit(job_number(self._pid), _end_by_variables(self._pid))
        job = self._at_start.job
        if job is None:
            return TimeLimit()
        with _SHARING:
            inquiry = _inquiry_about(job)
            inquiry.renew_if_due()
        # The variable may be out of date, so it stands in only once Slurm has failed to answer.
        return inquiry.answer or (self._at_start if inquiry.has_failed else TimeLimit(job))


class _Inquiry:
    """Asks about one job now and then, for all of its ranks on this host."""

    def __init__(self, job: str) -> None:
        self.answer: TimeLimit | None = None
        self.has_failed = False
        self._job, self._due = job, 0.0

    def renew_if_due(self) -> None:
        if now() >= self._due:
            self._due = now() + _LONGEST_REST
            threading.Thread(target=self._ask, name="Slurm's time limit", daemon=True).start()

    def _ask(self) -> None:
        answer = _ask_slurm(self._job, was_running=bool(self.answer and self.answer.ends_at))
        self.answer, self.has_failed = answer or self.answer, answer is None
        if self.answer and self.answer.ends_at:
            # A limit is most often raised just before it is reached.
            left = abs(self.answer.ends_at - time.time())
            self._due = now() + min(_LONGEST_REST, max(_SHORTEST_REST, left / 2))


_inquiry_about = lru_cache(maxsize=_MOST_JOBS)(_Inquiry)


def _ask_slurm(job: str, was_running: bool) -> TimeLimit | None:
    """None if it has nothing new. A job that it has just ended keeps its last limit."""
    try:
        done = subprocess.run(
            ["squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%A|%T|%L"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=_environment(),
            timeout=_PATIENCE,
            check=False,
            preexec_fn=die_with_parent,
        )
    except (OSError, subprocess.SubprocessError):
        _log.debug("squeue did not answer", exc_info=True)
        return None
    # An array's or a heterogeneous job's number also lists its other parts.
    rows = (line.strip().split("|") for line in done.stdout.splitlines())
    state, left = next((row[1:] for row in rows if len(row) == 3 and row[0] == job), ("", ""))
    if state in ("RUNNING", "SUSPENDED"):
        if (seconds := _seconds(left)) is not None:
            return TimeLimit(job, float(round(time.time()) + seconds), confirmed=True)
        return TimeLimit(job, confirmed=True) if left == "UNLIMITED" else None
    # A process that outlived its job, as under tmux, still has that job's variables.
    is_over = bool(state) or "Invalid job id" in done.stderr
    return TimeLimit(job, confirmed=True) if is_over and not was_running else None


def _seconds(text: str) -> int | None:
    """From `[days-][hours:]minutes:seconds`. Past the limit, squeue says `INVALID`."""
    if (found := _TIME_LEFT.fullmatch(text)) is None:
        return None
    days, hours, minutes, seconds = (int(each or 0) for each in found.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _environment() -> dict[str, str]:
    """Ours, less what would filter the list or ask another cluster.

    The job's SLURM_CONF is not used: it names plugins, which would be loaded with our rights.
    """
    unwanted = ("SQUEUE_", "SLURM_CLUSTERS")
    return {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}


def _end_by_variables(pid: int) -> float | None:
    """Slurm sets them from 23.02."""
    names = ("SLURM_JOB_START_TIME", "SLURM_JOB_END_TIME")
    found = procfs.environment(pid, names) or {}
    texts = (found.get(name, "") for name in names)
    start, end = (float(text) if re.fullmatch(r"[0-9]{1,12}", text) else None for text in texts)
    return end if end and end - (start or time.time()) < _NO_LIMIT else None
