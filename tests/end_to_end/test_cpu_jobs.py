"""Real jobs on the CPU: loaders, loops and limits."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.processes import JOBS, kinds, line_of, snapshot, wait_until, watching


def found_line(report):
    return report["findings"][0]["location"]["line"]


@pytest.mark.parametrize(
    "options",
    [
        ("--start", "spawn"),
        ("--start", "forkserver", "--unnamed-workers"),
        ("--start", "fork", "--batches", "6"),
    ],
    ids=" ".join,
)
def test_workers_are_followed(start, options):
    @watching(start("cpu_loop.py", "--items", "heavy", *options), seconds=4)
    def _(report):
        assert report["verdict"] == "slow_workers"
        assert found_line(report) == line_of("cpu_loop.py", "# heavy item")


def test_a_tiny_model_on_cheap_data_gets_no_finding(start):
    @watching(start("cpu_loop.py", "--model", "tiny", "--workers", 0))
    def _(report):
        assert report["findings"] == []


def test_a_save_in_every_step_is_traced_to_its_line(start):
    @watching(start("cpu_loop.py", "--model", "saving"))
    def _(report):
        assert report["verdict"] == "checkpoint"
        assert found_line(report) == line_of("cpu_loop.py", '"last.pt")')


def test_a_loop_over_tensor_elements_is_host_bound(start):
    @watching(start("cpu_loop.py", "--model", "elementwise"))
    def _(report):
        assert kinds(report) == ["host_bound"]
        assert found_line(report) == line_of("cpu_loop.py", "# element")


def test_a_job_that_is_still_indexing_is_starting(start, tmp_path):
    script = tmp_path / "index.py"
    script.write_text("import torch\nprint(flush=True)\nwhile True: sorted(range(10**5))\n")

    @watching(start(script))
    def _(report):
        assert (report["verdict"], report["findings"], report["steps"]) == ("starting", [], None)
        assert "index.py:3" in report["summary"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) > 8, reason="would have to fill a large host")
def test_neighbours_on_the_jobs_cores_are_named(start, launch):
    job = start("cpu_loop.py")
    spin = (sys.executable, "-c", "print(flush=True)\nwhile 1: pass")
    rivals = [launch(*spin).ready() for _ in range(2 * len(os.sched_getaffinity(0)))]

    @watching(job, seconds=4)
    def _(report):
        assert report["verdict"] == "cpu_limited"
        assert any(f"PID {rival.pid}" in report["summary"] for rival in rivals)


@pytest.fixture
def half_a_core():
    """A cgroup of our own with a quota, where the hierarchy lets us make one."""
    for root, limit, value in (
        ("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "50000"),
        ("/sys/fs/cgroup", "cpu.max", "50000 100000"),
    ):
        if not (os.access(f"{root}/cgroup.procs", os.W_OK) and Path(root, "cpu.stat").exists()):
            continue
        group = Path(root, f"trainmon-test-{os.getpid()}")
        group.mkdir()
        try:
            if (group / limit).exists():
                (group / limit).write_text(value)
                yield group
                return
        finally:
            wait_until(lambda group=group: not (group / "cgroup.procs").read_text(), "no members")
            group.rmdir()
    pytest.skip("cannot create a cgroup with a CPU quota")


def test_a_quota_goes_ahead_of_the_workers_that_it_slows(half_a_core, start):
    job = start("cpu_loop.py", "--items", "heavy")
    for row in snapshot(job, seconds=0.5)["processes"]:
        (half_a_core / "cgroup.procs").write_text(str(row["pid"]))

    @watching(job)
    def _(report):
        assert report["verdict"] == "cpu_limited"
        assert "quota holds it to 0.5" in report["summary"]
        assert report["cpu"]["allowed_cores"] == 0.5
        assert not any("are idle: try" in a for f in report["findings"] for a in f["advice"])


def test_secrets_in_the_command_stay_out_and_a_worker_stands_for_its_trainer(start):
    job = start("cpu_loop.py", "--api-key", "hunter2hunter2")
    first = snapshot(job, seconds=0.5)
    assert first["job"]["command"].endswith(f"{JOBS}/cpu_loop.py --api-key ***")
    worker = type("Worker", (), {"pid": first["processes"][1]["pid"]})
    assert snapshot(worker, seconds=0.5)["job"]["pid"] == job.pid
