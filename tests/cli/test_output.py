"""Where a snapshot goes, and that it is not lost when that fails."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import TRAINMON, running, trainmon

RECORDING = Path(__file__).parents[1] / "recording" / "format-1.tmon"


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


def for_an_hour(job, *arguments):
    return [*TRAINMON, "snapshot", str(job.pid), "--duration=1h", "--format=json", *arguments]


def test_a_named_pipe_is_written_through(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.json")
    with running([*TRAINMON, "report", RECORDING, "-o", pipe]):
        assert json.loads(pipe.read_text())["verdict"] == "slow_workers"
    assert pipe.is_fifo()


@pytest.mark.parametrize("command", ["snapshot", "report", "compare"])
def test_a_recording_is_not_replaced_even_through_a_link(busy, tmp_path, command):
    (tmp_path / "night.tmon").write_bytes(RECORDING.read_bytes())
    (link := tmp_path / "latest.json").symlink_to("night.tmon")
    given = {"snapshot": [busy.pid, "--duration=1h"], "report": [RECORDING]}
    done = trainmon(command, *given.get(command, [RECORDING] * 2), "-o", link)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "it exists" in done.stderr
    assert link.read_bytes() == RECORDING.read_bytes()


def test_an_empty_log_that_is_open_for_writing_is_not_replaced(tmp_path):
    with (log := tmp_path / "train.log").open("w"):
        refused = trainmon("report", RECORDING, "-o", log)
    assert f"process {os.getpid()} has it open for writing" in refused.stderr
    with log.open():
        assert [trainmon("report", RECORDING, "-o", log).returncode for _ in "12"] == [0, 0]


def test_a_file_that_appears_meanwhile_is_kept_and_the_report_too(busy, tmp_path):
    command, home = for_an_hour(busy, "-o", tmp_path / "a.log"), {"HOME": str(tmp_path)}
    with running(command, stderr=subprocess.PIPE, env=home) as monitor:
        monitor.stderr.readline()
        (tmp_path / "a.log").write_text("loss 0.1\n")
        monitor.terminate()
    (rescued,) = tmp_path.glob("trainmon-*.json")
    assert (monitor.returncode, (tmp_path / "a.log").read_text()) == (2, "loss 0.1\n")
    assert json.loads(rescued.read_text())["job"]["pid"] == busy.pid


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_sent_as_timeout_does_gives_the_report_so_far(busy, number):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running(for_an_hour(busy), start_new_session=True, **pipes) as monitor:
        monitor.stderr.readline()
        os.kill(monitor.pid, number)
        os.killpg(monitor.pid, number)
        output, errors = monitor.communicate()
    assert (monitor.returncode, errors, json.loads(output)["job"]["pid"]) == (0, b"", busy.pid)


def test_under_nohup_a_hang_up_is_ignored(busy):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running(["nohup", *for_an_hour(busy)], **pipes) as monitor:
        monitor.stderr.readline()
        status = Path(f"/proc/{monitor.pid}/status").read_text()
        monitor.terminate()
        monitor.communicate()
    assert int(status.partition("SigIgn:")[2].split()[0], 16) & 1 << signal.SIGHUP - 1


@pytest.mark.parametrize("connect", [pty.openpty, os.pipe])
def test_when_the_terminal_or_the_reader_goes_too_the_report_goes_home(busy, tmp_path, connect):
    ours, theirs = connect()
    options = {"stdout": theirs, "stderr": theirs, "env": {"HOME": str(tmp_path)}}
    with running(for_an_hour(busy), **options) as monitor:
        os.close(theirs)
        assert os.read(ours, 8) == b"Watching"
        os.close(ours)
        monitor.send_signal(signal.SIGHUP)
    (rescued,) = tmp_path.glob("trainmon-*.json")
    assert (monitor.returncode, json.loads(rescued.read_text())["job"]["pid"]) == (2, busy.pid)


def test_a_gate_that_saw_nothing_fails_and_still_reports(launch):
    job = launch(sys.executable, "-uc", "print(); input()").ready()
    with running(
        for_an_hour(job, "--fail-on=any"), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as gate:
        gate.stderr.readline()
        job.process.terminate()  # A kill would be a crash, and so a finding.
        output, errors = gate.communicate()
    assert (gate.returncode, json.loads(output)["verdict"]) == (2, "unknown")
    assert b"--fail-on could not judge the job" in errors
