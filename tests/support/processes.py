"""Starts real jobs and runs the real command against them."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from tests.support.torchrun import LOOPBACK, signal_all
from trainmon.demo.launch import job_environment
from trainmon.demo.scenarios import JOBS_FOLDER

JOBS = Path(__file__).resolve().parents[1] / "jobs"
TRAINMON = [sys.executable, "-m", "trainmon"]
_PATIENCE = 90


def wait_until(condition, what, every=0.03):
    deadline = time.monotonic() + _PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(every)
    return result


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def script_path(script):
    return next((f / script for f in (JOBS, JOBS_FOLDER) if (f / script).exists()), Path(script))


def line_of(script, text):
    """The number of the one line that ends with `text`."""
    lines = script_path(script).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(text))
    return number


class Job:
    """A process in a group of its own. It prints a line once it is ready."""

    def __init__(self, command, folder, env):
        self.folder = folder
        self._log = folder / "output"
        environment = {**job_environment("SIM_GPU_STATE" in env), "TMPDIR": str(folder)}
        environment |= LOOPBACK | env
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=log,
                start_new_session=True,
            )
        self.pid = self.process.pid

    def output(self):
        return self._log.read_text().splitlines()

    def ready(self):
        wait_until(lambda: self.output() or self.process.poll() is not None, "the job to start")
        assert self.output(), "The job ended before it was ready"
        return self

    def ranks(self, count):
        """Of tests/jobs/ranks.py: each rank's PID and its workers', after `count` lines."""
        wait_until(lambda: len(self.output()) >= count or self.process.poll(), "the ranks to step")
        rows = (list(map(int, line.split())) for line in self.output()[:count])
        return {rank: pids for rank, *pids in sorted(rows, key=lambda row: row[0])}

    def end(self):
        if self.process.returncode is None:
            signal_all(self.pid)
        self.process.stdin.close()
        self.process.wait()


def trainmon(*arguments, env=None, prefix=(), **options):
    return subprocess.run(
        [*prefix, *TRAINMON, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        text=True,
        timeout=_PATIENCE,
        check=False,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
    )


@contextlib.contextmanager
def running(command, **options):
    """A plain `Popen` would wait for ever after a failed assertion, while its job goes on."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
            process.wait(_PATIENCE)
        finally:
            process.kill()


def snapshot(job, *arguments, seconds=3, **options):
    done = trainmon(
        "snapshot", job.pid, "--format", "json", "--duration", seconds, *arguments, **options
    )
    assert done.returncode == 0, done.stderr
    print(done.stdout)  # pytest shows it when a test fails.
    return json.loads(done.stdout)


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def collectors():
    processes = psutil.process_iter(["cmdline"])
    return [each for each in processes if "--collector" in (each.info["cmdline"] or ())]
