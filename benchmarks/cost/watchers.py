"""Starts trainmon, its last release or py-spy on a job."""

import compileall
import contextlib
import signal
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.accuracy.environments import REPOSITORY
from tests.support.processes import TRAINMON
from trainmon.probes.stacks.pyspy import find_binary

NOW, RELEASE = "trainmon", "0.3.0"
_RELEASE_COMMIT, _RELEASE_FOLDER = "6048a9f", REPOSITORY / "build" / f"release-{RELEASE}"


class Watcher(NamedTuple):
    process: psutil.Process
    output: Path

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
        self.process.wait()


def trainmon(pid, *options, version=NOW):
    return _running([*TRAINMON, "record", str(pid), *options], folder_of(version))


@contextlib.contextmanager
def both_versions(pid):
    """At once, so that the machine's changing speed affects them alike."""
    for version in (NOW, RELEASE):
        folder_of(version)
    with trainmon(pid) as now, trainmon(pid, version=RELEASE) as release:
        yield {NOW: now, RELEASE: release}


def py_spy(pid):
    """At its defaults, which pause the job for each of 100 samples a second."""
    return _running([find_binary(), "record", "--subprocesses", "--pid", str(pid)])


@cache
def folder_of(version):
    """`python -m` prefers the package in its working directory. It is compiled, as pip would."""
    folder = REPOSITORY if version == NOW else _RELEASE_FOLDER
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", _RELEASE_COMMIT], cwd=REPOSITORY)
        _RELEASE_FOLDER.mkdir(parents=True)
        subprocess.run(["tar", "-x"], input=archive, cwd=_RELEASE_FOLDER, check=True)
    for part in ("trainmon", "probes"):
        compileall.compile_dir(folder / part, quiet=1)
    return folder


@contextlib.contextmanager
def _running(command, cwd=None):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output")
        watcher = Watcher(psutil.Popen([*command, "--output", output], cwd=cwd, **quiet), output)
        try:
            yield watcher
        finally:
            watcher.stop()
