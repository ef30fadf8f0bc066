"""The trainer is found beneath whatever starts it, and is not lost to what it starts."""

import json
import os
import signal
import sys

import pytest

from tests.support.processes import TRAINMON, running, script_path, snapshot, trainmon, wait_until
from tests.support.recordings import report_once

pytestmark = pytest.mark.parallel

WRAPPED = [sys.executable, script_path("wrapped.py")]


def pid_of(job, role, number=0):
    def announced():
        return [int(line.split()[1]) for line in job.output() if line.startswith(role)][number:]

    return wait_until(announced, role)[0]


def test_run_gives_each_trainer_of_a_sweep_a_file_and_the_driver_none(launch, tmp_path):
    first, second = tmp_path / "run.tmon", tmp_path / "run-2.tmon"
    roles = ("twice", "torch", "fork", "train")
    job = launch(*TRAINMON, "run", "-o", first, *WRAPPED, *roles)
    trainer = pid_of(job, "trainer")
    report_once(first, lambda report: report.job.pid == trainer)
    assert snapshot(job, seconds=0.3)["job"]["pid"] == trainer
    os.kill(trainer, signal.SIGKILL)
    successor = pid_of(job, "trainer", 1)
    report_once(second, lambda report: report.job.pid == successor)
    assert report_once(first, lambda report: report.ending).job.pid == trainer
    assert sorted(tmp_path.iterdir()) == [second, first]


def test_a_wrapper_is_followed_to_a_late_trainer_and_back_to_itself(launch, tmp_path):
    path = tmp_path / "job.tmon"
    job = launch(*WRAPPED, "late", "then", "train").ready()

    def watches(pid):
        return lambda report: [(p.pid, p.role) for p in report.processes][:1] == [(pid, "trainer")]

    with running([*TRAINMON, "record", str(job.pid), "-o", path]) as recorder:
        report_once(path, watches(job.pid))
        job.process.stdin.write(b"\n")
        job.process.stdin.flush()
        report_once(path, watches(trainer := pid_of(job, "trainer")))
        checks = json.loads(trainmon("doctor", job.pid, "--format=json").stdout)["checks"]
        assert any(f"PID {trainer}" in check["summary"] for check in checks)
        os.kill(trainer, signal.SIGKILL)
        report_once(path, watches(job.pid))
        job.end()
    assert recorder.returncode == 0


@pytest.mark.parametrize("role", ["evaluates", "environment"])
def test_a_trainer_that_waits_for_a_helper_stays_the_trainer(launch, role):
    job = launch(*WRAPPED, role)
    assert pid_of(job, "trainer") == job.pid != pid_of(job, "helper")
    assert snapshot(job, seconds=0.3)["job"]["pid"] == job.pid
