"""Slurm's cgroups, as files. tests/cluster has its variables and its daemons."""

import os
import subprocess

import pytest

from tests.support.processes import running
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import find_target
from trainmon.probes.ranks.slurm import SlurmJob

SCOPE = "0::/system.slice/slurmstepd.scope"


@pytest.mark.parametrize(
    ("groups", "holds"),
    [
        (f"{SCOPE}/job_41/step_0/user/task_0", True),
        (f"{SCOPE}/job_411/step_0/user/task_0", False),
        ("5:cpu:/\n4:freezer:/slurm/uid_1000/job_41/step_batch", True),
        (f"{SCOPE}/s5K1KKYAYG5D00/step_0/user/task_3", True),
        (f"{SCOPE}/s5K1KKYAYG5D01/step_0/user/task_3", False),
        ("0::/user.slice", False),
    ],
)
def test_a_process_without_variables_or_parents_is_known_by_its_cgroup(monkeypatch, groups, holds):
    files = {
        "/proc/0/cgroup": groups,
        f"/proc/{os.getpid()}/cgroup": f"{SCOPE}/s5K1KKYAYG5D00/step_1/user/task_0",
    }
    monkeypatch.setattr(procfs, "read", files.get)
    assert SlurmJob.parse("40,41:n1").holds(0, {}) is holds


@pytest.mark.parametrize(
    ("variables", "label"),
    [({}, "41"), ({"SLURM_ARRAY_JOB_ID": "39", "SLURM_ARRAY_TASK_ID": "2"}, "39_2")],
)
def test_a_task_is_known_by_its_job_and_its_step(variables, label):
    variables |= {"SLURM_JOB_ID": "41", "SLURMD_NODENAME": "n1", "SLURM_STEP_ID": "3"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(["/bin/sh", "-c", "echo; read line"], env=variables, **pipes) as task:
        task.stdout.readline()
        assert find_target(task.pid).describe().slurm_job == label
        places = "41:n1", "41:n1:3", "41:n1:0"
        assert [SlurmJob.parse(each).holds(task.pid, {}) for each in places] == [True, True, False]
        task.stdin.close()
