"""One job of each shape, started plainly or by TraceML, and what a tree of processes uses."""

import contextlib
import signal
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.accuracy.environments import FOLDER
from tests.support.processes import Job, script_path
from tests.support.torchrun import free_port, signal_all, torchrun_arguments

_TRACEML = FOLDER / "traceml" / "bin" / "traceml"
_WARM_STEPS = 5


class Shape(NamedTuple):
    name: str
    arguments: tuple[str, ...] = ()
    ranks: int = 1


class Steady:
    """tests/jobs/steady.py."""

    def __init__(self, job):
        self.pid, self._job = job.pid, job

    def progress(self, rank=0):
        """The steps so far, the time of the last, and the trainer's PID."""
        path = self._job.folder / f"steps-{rank}"
        data = path.read_bytes() if path.exists() else b""
        return struct.unpack("qdq", data) if data else (0, 0.0, 0)

    def saves(self):
        """When each began and ended."""
        lines = (line.split() for line in self._job.output())
        return [tuple(map(float, words[1:])) for words in lines if words[:1] == ["saved"]]

    def trainers(self):
        ranks = range(len(list(self._job.folder.glob("steps-*"))))
        return [psutil.Process(self.progress(rank)[2]) for rank in ranks]

    def pause(self):
        signal_all(self.pid, signal.SIGSTOP)

    def resume(self):
        signal_all(self.pid, signal.SIGCONT)


@contextlib.contextmanager
def started(shape, by_traceml=False):
    """It is yielded paused."""
    script = str(script_path("steady.py"))
    launcher = torchrun_arguments(shape.ranks) if shape.ranks > 1 else []
    command = [sys.executable, *launcher, script, *shape.arguments]
    if by_traceml:
        ports = f"--master-port={free_port()}", f"--aggregator-port={free_port()}"
        command = [_traceml(), "run", script, f"--nproc-per-node={shape.ranks}", *ports]
        command += ["--args", "--traceml", *shape.arguments]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        job = Job(command, Path(folder), {})
        try:
            while (steady := Steady(job)).progress()[0] < _WARM_STEPS:
                assert job.process.poll() is None, "\n".join(job.output())
                time.sleep(0.2)
            steady.pause()
            yield steady
        finally:
            job.end()


def family(*processes):
    return {each for process in processes for each in (process, *process.children(recursive=True))}


def cpu_seconds(processes):
    """With those of the children that they have reaped."""
    total = 0.0
    for each in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


def megabytes(processes):
    total = 0
    for each in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += each.memory_info().rss
    return total / 1e6


def _traceml():
    if not _TRACEML.exists():
        subprocess.run([sys.executable, "-m", "venv", _TRACEML.parents[1]], check=True)
        install = [_TRACEML.with_name("pip"), "install", "--quiet"]
        subprocess.run([*install, "torch==2.13.0", "traceml-ai==0.5.0"], check=True)
    return str(_TRACEML)
