"""Five public bug reports, each as a small real job, with the verdict and line they must get."""

import os
import subprocess

import pytest

from tests.support.evidence import judged, own_findings, own_kinds
from tests.support.processes import line_of

needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


def line(finding):
    return os.path.basename(finding["location"]["file"]), finding["location"]["line"]


def planted(script, text):
    return script, line_of(script, text)


def test_loops_after_a_sync_are_named_and_the_sync_is_said_to_cost(start, gpu):
    report = judged(start("gpu_detector.py", env=gpu), seconds=5, samples=200, env=gpu)
    assert own_kinds(report) == ["host_bound", "sync_point", "gpu_starved"]
    loops, sync, _starved = own_findings(report)
    assert line(loops) == planted("gpu_detector.py", "# pairing")
    for name, marker in (("pair_tokens", "# pairing loop"), ("box_loss", "# loss loop")):
        assert f"{name} (gpu_detector.py:{line_of('gpu_detector.py', marker)})" in loops["summary"]
    assert line(sync) == planted("gpu_detector.py", "# sync")
    assert sync["cost"] <= 1 - report["gpus"][0]["load"] + 0.001


def test_the_loops_are_named_without_a_gpu(start):
    report = judged(start("detector.py"), seconds=8, samples=300)
    assert own_kinds(report) == ["host_bound"]
    assert line(own_findings(report)[0]) == planted("detector.py", "partners[image][token]]:")
    assert "matching_loss" in own_findings(report)[0]["summary"]
    assert "sync" not in report["phases"]


def test_slow_augmentation_is_traced_to_its_line_in_the_worker(start):
    report = judged(start("photos.py"))
    assert own_kinds(report) == ["slow_workers"]
    assert line(own_findings(report)[0]) == planted("photos.py", "photo.width / 400))")
    assert "GaussianBlur" in own_findings(report)[0]["summary"]
    assert sum(report["phases"].values()) == pytest.approx(1)
    assert report["steps"]["source"] == "counter"


def test_one_pickle_a_frame_is_storage_with_folder_mount_and_read_size(start):
    job = start("video.py")

    report = judged(job)
    if report["findings"] and not own_findings(report):
        # The worker then waits longer for a core than for a fast disk.
        pytest.skip(f"the host is too busy to show a slow disk: {report['summary']}")
    finding = own_findings(report)[0]
    assert finding["kind"] == "slow_storage"
    # Whether opening a file or reading it takes longer depends on the file system.
    reading = ('open(path, "rb") as file:', "pickle.load(file)")
    assert line(finding) in [planted("video.py", text) for text in reading]
    findmnt = ["findmnt", "--noheadings", "--output", "FSTYPE,TARGET", "--target", job.folder]
    kind, path = subprocess.check_output(findmnt, text=True).splitlines()[-1].split()
    assert f"from {job.folder.resolve()}/frames ({kind} on {path})" in finding["summary"]
    assert "reads of 2.0 kB" in finding["summary"] or "reads of 2.1 kB" in finding["summary"]


@needs_two_cores
def test_a_heavy_collate_on_one_core_is_too_few_cores(start):
    report = judged(start("graphs.py"))
    assert report["verdict"] == "cpu_limited"
    assert "may use too few cores: only 1 of" in report["summary"]
    assert line(report["findings"][0]) == planted("graphs.py", "[:, :NEIGHBOURS]")
    assert not any("are idle: try" in a for f in report["findings"] for a in f["advice"])
