"""Starts trainmon or py-spy on a job."""

import contextlib
import signal
import subprocess
import tempfile

import psutil

from tests.support.processes import TRAINMON
from trainmon.probes.stacks.pyspy import find_binary


def trainmon(pid, *options):
    return _running([*TRAINMON, "record", str(pid), *options])


def py_spy(pid):
    """At its defaults, which pause the job for each of 100 samples a second."""
    return _running([find_binary(), "record", "--subprocesses", "--pid", str(pid)])


@contextlib.contextmanager
def _running(command):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder:
        process = psutil.Popen([*command, "--output", f"{folder}/output"], **quiet)
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()
