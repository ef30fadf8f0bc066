"""Five public bug reports, each as a small real job, with the verdict and line they must get."""

import os
import subprocess

import pytest

from tests.support.processes import kinds, line_of, watching

needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


def line(finding):
    return os.path.basename(finding["location"]["file"]), finding["location"]["line"]


def planted(script, text):
    return script, line_of(script, text)


def test_loops_after_a_sync_are_named_and_the_sync_is_said_to_cost(start, gpu):
    @watching(start("gpu_detector.py", env=gpu), env=gpu)
    def _(report):
        loops, sync, _starved = report["findings"]
        assert kinds(report) == ["host_bound", "sync_point", "gpu_starved"]
        assert line(loops) == planted("gpu_detector.py", "# pairing")
        for name, marker in (("pair_tokens", "# pairing loop"), ("box_loss", "# loss loop")):
            assert (
                f"{name} (gpu_detector.py:{line_of('gpu_detector.py', marker)})" in loops["summary"]
            )
        assert line(sync) == planted("gpu_detector.py", "# sync")
        assert sync["cost"] <= 1 - report["gpus"][0]["load"] + 0.001


def test_the_same_sync_only_waits_once_the_loops_are_gone(start, gpu):
    @watching(start("gpu_detector.py", "--fixed", env=gpu), env=gpu)
    def _(report):
        assert (report["verdict"], report["findings"]) == ("healthy", [])
        assert report["phases"]["sync"] > 0.8
        assert (
            f"gpu_detector.py:{line_of('gpu_detector.py', '# sync')} only waits"
            in report["summary"]
        )


def test_the_loops_are_named_without_a_gpu(start):
    @watching(start("detector.py"), seconds=4)
    def _(report):
        assert kinds(report) == ["host_bound"]
        assert line(report["findings"][0]) == planted("detector.py", "partners[image][token]]:")
        assert "matching_loss" in report["summary"]
        assert "sync" not in report["phases"]


def test_slow_augmentation_is_traced_to_its_line_in_the_worker(start):
    @watching(start("photos.py"))
    def _(report):
        assert kinds(report) == ["slow_workers"]
        assert line(report["findings"][0]) == planted("photos.py", "photo.width / 400))")
        assert "GaussianBlur" in report["summary"]
        assert sum(report["phases"].values()) == pytest.approx(1)
        assert report["steps"]["source"] == "counter"


def test_a_starved_gpu_follows_its_cause_and_its_sync_is_not_blamed(start, gpu):
    @watching(start("gpu_loop.py", "starved", "sync", env=gpu), env=gpu)
    def _(report):
        assert kinds(report) == ["slow_workers", "gpu_starved"]
        assert line(report["findings"][0]) == planted("gpu_loop.py", "# preparation")


def test_one_pickle_a_frame_is_storage_with_folder_mount_and_read_size(start):
    job = start("video.py")

    @watching(job)
    def _(report):
        finding = report["findings"][0]
        assert report["verdict"] == "slow_storage"
        assert line(finding) == planted("video.py", "pickle.load(file)")
        findmnt = ["findmnt", "--noheadings", "--output", "FSTYPE,TARGET", "--target", job.folder]
        kind, path = subprocess.check_output(findmnt, text=True).splitlines()[-1].split()
        assert f"from {job.folder.resolve()}/frames ({kind} on {path})" in finding["summary"]
        assert "reads of 2.0 kB" in finding["summary"] or "reads of 2.1 kB" in finding["summary"]


@needs_two_cores
def test_a_heavy_collate_on_one_core_is_too_few_cores(start):
    @watching(start("graphs.py"))
    def _(report):
        assert report["verdict"] == "cpu_limited"
        assert "may use too few cores: only 1 of" in report["summary"]
        assert line(report["findings"][0]) == planted("graphs.py", "[:, :NEIGHBOURS]")
        assert not any("are idle: try" in a for f in report["findings"] for a in f["advice"])


@pytest.mark.parametrize("variant", ["with_a_context", "never_opened"])
def test_an_idle_gpu_beside_cpu_compute_is_unused(start, gpu, variant):
    @watching(start("gpu_loop.py", "on_cpu", variant, env=gpu), env=gpu)
    def _(report):
        assert report["verdict"] == "gpu_unused"
        assert "gpu_starved" not in kinds(report)
        assert line(report["findings"][0]) == planted("gpu_loop.py", "# model")
        assert ("holds 6.4 GB" in report["summary"]) == (variant == "with_a_context")
