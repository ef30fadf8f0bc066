"""The job is never stopped, traced or signalled, and no sampler outlives trainmon."""

import contextlib
import json
import random
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from tests.support.processes import TRAINMON, is_alive, wait_until

pytestmark = pytest.mark.parallel

MISHAPS, SAMPLERS = 200, 20


def samplers_of(monitor):
    commands = {}
    for child in monitor.children():
        with contextlib.suppress(psutil.Error):
            if (command := child.cmdline()) and command[0].endswith("py-spy"):
                commands[child] = command
    return commands


def start_monitor(job, seconds):
    command = [*TRAINMON, "snapshot", str(job.pid), "--format=json", f"--duration={seconds}"]
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def to_each(processes, action):
    for each in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            action(each)


def test_200_mishaps_to_trainmon_change_no_bit_of_the_jobs_losses(start):
    job, chance = start("witness.py"), random.Random(0)
    family = [job.pid, *(each.pid for each in psutil.Process(job.pid).children())]
    monitors, seen = [start_monitor(job, 600) for _ in range(2)], {}

    def stand_guard(seconds):
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            for status in (Path(f"/proc/{pid}/status").read_text() for pid in family):
                assert "TracerPid:\t0\n" in status
                assert "stop" not in status
            time.sleep(0.001)

    try:
        for count in range(5 * MISHAPS):
            # On a busy host, more monitors are killed before they have started a sampler.
            if count >= MISHAPS and len(seen) > SAMPLERS:
                break
            stand_guard(chance.uniform(0, 0.3))
            monitor = monitors[which := chance.randrange(2)]
            seen |= (samplers := samplers_of(monitor))
            victims = chance.choice([[monitor], [*samplers], [monitor, *samplers]])
            to_each(victims, psutil.Process.suspend)
            stand_guard(chance.uniform(0, 0.05))
            if chance.random() < 0.75:
                to_each(victims, psutil.Process.resume)
            else:
                monitor.kill()
                monitor.communicate()
                monitors[which] = start_monitor(job, 600)
    finally:
        for monitor in monitors:
            monitor.kill()
            monitor.communicate()
    assert len(seen) > SAMPLERS
    assert all("--nonblocking" in command for command in seen.values())
    wait_until(lambda: not any(map(is_alive, seen)), "the samplers to die with their monitors")

    both = [start_monitor(job, 2) for _ in range(2)]
    assert all(json.loads(each.communicate()[0])["window"]["samples"] for each in both)

    job.process.stdin.close()
    job.process.wait()
    unwatched = start("witness.py", len(job.output()))
    unwatched.process.wait()
    assert job.output() == unwatched.output()
