"""Real jobs on the CPU: loaders, loops and limits."""

import os
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.evidence import judged, leading, own_findings, own_kinds, reports_until, sampled
from tests.support.processes import JOBS, line_of, snapshot, wait_until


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
    report = judged(start("cpu_loop.py", "--items", "heavy", *options), seconds=4)
    assert leading(report) == ("slow_workers", line_of("cpu_loop.py", "# heavy item"))


def test_a_tiny_model_on_cheap_data_gets_no_finding_at_any_time(start):
    job = start("cpu_loop.py", "--model", "tiny", "--workers", 0)
    reports = reports_until(job, sampled(seconds=4))
    assert [finding for report in reports for finding in own_findings(report)] == []


def test_a_save_in_every_step_is_traced_to_its_line(start):
    report = judged(start("cpu_loop.py", "--model", "saving"))
    assert leading(report) == ("checkpoint", line_of("cpu_loop.py", '"last.pt")'))


def test_a_loop_over_tensor_elements_is_host_bound(start):
    report = judged(start("cpu_loop.py", "--model", "elementwise"))
    assert own_kinds(report) == ["host_bound"]
    assert leading(report)[1] == line_of("cpu_loop.py", "# element")


def test_a_job_that_is_still_indexing_is_starting(start, tmp_path):
    script = tmp_path / "index.py"
    script.write_text("import torch\nprint(flush=True)\nwhile True: sorted(range(10**5))\n")

    report = reports_until(start(script), sampled())[-1]
    assert (report["verdict"], report["findings"], report["steps"]) == ("starting", [], None)
    assert "index.py:3" in report["summary"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) > 8, reason="would have to fill a large host")
def test_secrets_stay_out_a_worker_stands_for_its_trainer_and_neighbours_are_named(start, launch):
    job = start("cpu_loop.py", "--api-key", "hunter2hunter2")
    first = snapshot(job, seconds=0.5)
    assert first["job"]["command"].endswith(f"{JOBS}/cpu_loop.py --api-key ***")
    worker = psutil.Process(first["processes"][1]["pid"])
    assert snapshot(worker, seconds=0.5)["job"]["pid"] == job.pid

    spin = (sys.executable, "-c", "print(flush=True)\nwhile 1: pass")
    rivals = [launch(*spin).ready() for _ in range(2 * len(os.sched_getaffinity(0)))]

    report = judged(job, seconds=4, samples=60)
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

    report = judged(job)
    assert report["verdict"] == "cpu_limited"
    assert "quota holds it to 0.5" in report["summary"]
    assert report["cpu"]["allowed_cores"] == 0.5
    assert not any("are idle: try" in a for f in report["findings"] for a in f["advice"])
