"""Where a snapshot goes, and that it is not lost when that fails."""

import json
import subprocess

import pytest

from tests.support.processes import TRAINMON, running, trainmon


def quick(job, *arguments, **options):
    return trainmon("snapshot", job.pid, "--duration", 0.2, *arguments, **options)


@pytest.mark.parametrize(
    ("name", "start"), [("a.json", "{"), ("a.HTML", "<!doctype"), ("a.txt", "unknown: ")]
)
def test_the_extension_picks_the_format(busy, tmp_path, name, start):
    done = quick(busy, "-o", tmp_path / name)
    assert (done.returncode, done.stdout) == (0, "")
    assert (tmp_path / name).read_text().startswith(start)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("nowhere/a.json", "its folder does not exist"),
        (".", "is a directory"),
        ("busy.py/a.json", "not a directory"),
        ("x" * 300, "file name too long"),
        ("a.pdf", "names no format"),
    ],
)
def test_a_bad_path_is_refused_before_watching(busy, tmp_path, name, reason):
    done = trainmon("snapshot", busy.pid, "--duration", "1h", "-o", tmp_path / name)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert reason in done.stderr


def test_a_folder_that_vanishes_sends_the_report_home(busy, tmp_path):
    (tmp_path / "gone").mkdir()
    command = [*TRAINMON, "snapshot", str(busy.pid), "--duration", "1h", "-o", "gone/a.json"]
    options = {"cwd": tmp_path, "env": {"HOME": str(tmp_path)}, "text": True}
    with running(command, stderr=subprocess.PIPE, **options) as monitor:
        monitor.stderr.readline()
        (tmp_path / "gone").rmdir()
        busy.end()
        message = monitor.stderr.read()
    (rescued,) = tmp_path.glob("trainmon-*.json")
    assert monitor.returncode == 2
    assert f"the report is in {rescued}" in message
    assert json.loads(rescued.read_text())["schema"] == 1


def test_a_full_standard_output_sends_the_report_home(busy, tmp_path):
    with open("/dev/full", "w") as full:
        done = quick(busy, "--format", "json", stdout=full, env={"HOME": str(tmp_path)})
    (rescued,) = tmp_path.glob("trainmon-*.json")
    assert done.returncode == 2
    assert done.stderr.endswith(f"no space left on device, so the report is in {rescued}.\n")


def test_a_device_is_written_to_not_replaced(busy):
    assert json.loads(quick(busy, "--format", "json", "-o", "/dev/stdout").stdout)["schema"] == 1
