"""Starts a demo job, waits for its first step, and removes every trace of it afterwards."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator

from trainmon.demo.interpreter import demo_python, has_cuda, what_is_lacking
from trainmon.demo.scenarios import JOBS_FOLDER, Scenario
from trainmon.errors import UserError
from trainmon.launch.admission import admitting
from trainmon.lifetime import die_with_parent

_ON_DISK = "/var/tmp"
"""/tmp is often in memory, where no read is slow."""


def job_environment(gpus: bool) -> dict[str, str]:
    """A job that computes on the CPU beside a GPU that it can see is rightly called gpu_unused."""
    return {
        **admitting(os.getpid()),
        **({} if gpus else {"CUDA_VISIBLE_DEVICES": ""}),
    }


@contextlib.contextmanager
def running(scenario: Scenario, fixed: bool) -> Iterator[int]:
    """Yields the job's PID. A job prints one line once it has stepped."""
    if lack := what_is_lacking():
        raise UserError(f"This demo runs a real PyTorch job. {lack}")
    parent = _ON_DISK if os.access(_ON_DISK, os.W_OK) else None
    python = demo_python()
    command = [python.executable, str(JOBS_FOLDER / scenario.script), *(["--fixed"] * fixed)]
    with (
        tempfile.TemporaryDirectory(prefix="trainmon-demo-", dir=parent) as folder,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            command,
            cwd=folder,
            env={**job_environment(gpus=has_cuda(python)), "TMPDIR": folder},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
            preexec_fn=die_with_parent,
        ) as job,
    ):
        try:
            if not (job.stdout and job.stdout.readline()):
                errors.seek(0)
                reason = errors.read().strip().rpartition("\n")[2] or "it gave no reason"
                raise UserError(f"The demo job ended before its first step: {reason}")
            yield job.pid
        finally:
            # The job is not reaped yet, so the group's id is still its own.
            os.killpg(job.pid, signal.SIGKILL)
