"""The job is never stopped, traced or signalled, and no sampler outlives trainmon."""

import contextlib
import subprocess
from pathlib import Path

import psutil

from tests.support.processes import TRAINMON, is_alive, wait_until

WITNESS = """
import signal
for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
    signal.signal(number, lambda number, _: print("signal", number, flush=True))
print("ready", flush=True)
while True:
    sum(range(1000))
"""


def samplers_of(monitor):
    commands = {}
    for child in psutil.Process(monitor.pid).children():
        with contextlib.suppress(psutil.Error):
            if (command := child.cmdline()) and command[0].endswith("py-spy"):
                commands[child] = command
    return commands


def watching(start, tmp_path, seconds):
    (tmp_path / "witness.py").write_text(WITNESS)
    job = start(tmp_path / "witness.py")
    command = [*TRAINMON, "snapshot", str(job.pid), "--duration", str(seconds)]
    return job, subprocess.Popen(command, stdout=subprocess.DEVNULL)


def test_the_job_is_never_stopped_traced_or_signalled(start, tmp_path):
    job, monitor = watching(start, tmp_path, 2)
    commands = []
    while monitor.poll() is None:
        status = Path(f"/proc/{job.pid}/status").read_text()
        assert "TracerPid:\t0\n" in status
        assert "stop" not in status
        commands += samplers_of(monitor).values()
    assert commands
    assert all("--nonblocking" in command for command in commands)
    assert job.output() == ["ready"]


def test_samplers_die_with_a_killed_monitor(start, tmp_path):
    job, monitor = watching(start, tmp_path, 600)
    samplers = wait_until(lambda: samplers_of(monitor), "a sampler")
    for sampler in samplers:
        with contextlib.suppress(psutil.NoSuchProcess):
            sampler.suspend()  # So that it cannot simply reach the end of its chunk.
    monitor.kill()
    monitor.wait()

    wait_until(lambda: not any(map(is_alive, samplers)), "the samplers to end")
    assert job.process.poll() is None
