"""Slurm's cgroups, as files. tests/cluster has its variables and its daemons."""

import os

import pytest

from trainmon.probes.linux import procfs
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
