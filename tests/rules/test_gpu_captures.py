"""What is said of real jobs on the simulated GPU. test_accuracy.py scores their lines and gains."""

import pytest

from benchmarks.accuracy import storage
from tests.support.ticks import kinds


def replayed(name):
    return storage.replay(storage.capture_path(storage.DEFAULT_FOLDER, f"simulated-{name}"))[1]


def test_a_sync_behind_a_busy_gpu_only_waits():
    report = replayed("healthy-harmless-sync")
    assert (report.verdict, report.findings) == ("healthy", [])
    assert report.phases["sync"] > 0.8
    assert "OnDevice(loss).item()" in (line := report.syncs[0].location).text
    assert f"{line} only waits" in report.summary


def test_a_starved_gpu_follows_its_cause_and_its_sync_is_not_blamed():
    assert kinds(replayed("starved-one-of-eight")) == ["slow_workers", "gpu_starved"]


@pytest.mark.parametrize("variant", ["with-a-context", "never-opened"])
def test_an_idle_gpu_beside_cpu_compute_is_unused(variant):
    report = replayed(f"cpu-{variant}")
    assert report.verdict == "gpu_unused"
    assert "gpu_starved" not in kinds(report)
    assert ("holds 6.4 GB" in report.summary) == (variant == "with-a-context")
