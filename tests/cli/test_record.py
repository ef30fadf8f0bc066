import json
import os
import resource
import signal
import stat
import subprocess
import sys

import psutil
import pytest

from tests.support.processes import TRAINMON, is_alive, running, trainmon, wait_until
from tests.support.recordings import report_once
from trainmon.replay.files import load_report


def test_a_recording_is_private_and_needs_neither_the_job_nor_its_source(busy, tmp_path):
    path = tmp_path / "run.tmon"
    assert trainmon("record", busy.pid, "-o", path, "--duration", 2).returncode == 0
    before = path.read_bytes()
    again = trainmon("record", busy.pid, "-o", path)
    assert (again.returncode, "exists already" in again.stderr) == (2, True)
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (before, 0o600)
    busy.end()
    (tmp_path / "busy.py").unlink()
    report = json.loads(trainmon("report", path, "--format", "json").stdout)
    assert report["hot_lines"][0]["location"]["text"] == "sum(range(1000))"
    assert (report["notes"], report["ending"]) == ([], None)


def test_after_kill_9_the_recording_opens_and_nothing_is_left(busy, launch, tmp_path):
    path = tmp_path / "out" / "run.tmon"
    path.parent.mkdir()
    recorder = launch(*TRAINMON, "record", busy.pid, "-o", path)
    report_once(path, lambda report: report.hot_lines)
    samplers = wait_until(psutil.Process(recorder.pid).children, "a sampler")
    recorder.process.kill()
    recorder.process.wait()
    assert "cut off" in load_report(path).notes[0]
    assert (os.listdir(path.parent), os.listdir(recorder.folder)) == (["run.tmon"], ["output"])
    wait_until(lambda: not any(map(is_alive, samplers)), "the samplers to end")


def test_under_nohup_it_outlasts_a_hang_up_and_a_follower_sees_the_end(busy, launch, tmp_path):
    path = tmp_path / "run.tmon"
    recorder = launch("nohup", *TRAINMON, "record", busy.pid, "-o", path)
    report_once(path, bool)
    follower = launch(*TRAINMON, "replay", "--follow", path).ready()
    recorder.process.send_signal(signal.SIGHUP)
    report_once(path, lambda report: report.hot_lines)
    os.kill(busy.pid, signal.SIGTERM)
    assert (recorder.process.wait(), follower.process.wait()) == (0, 0)
    assert "The job was ended by SIGTERM." in follower.output()
    assert load_report(path).ending.last_stacks[0].location.file.endswith("busy.py")


def test_a_full_disk_is_reported_and_loses_nothing_if_room_returns(busy, tmp_path):
    path, unlimited = tmp_path / "run.tmon", resource.RLIM_INFINITY
    with running(
        [*TRAINMON, "attach", str(busy.pid), "--record", path],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, unlimited)),
    ) as attach:
        assert any("Readings wait in memory" in line for line in attach.stdout)
        resource.prlimit(attach.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        report_once(path, lambda report: report.hot_lines)
        attach.send_signal(signal.SIGINT)
        attach.communicate()
    assert (attach.returncode, load_report(path).notes) == (0, [])


def test_a_stream_ends_when_its_reader_does(busy):
    command = [*TRAINMON, "record", str(busy.pid), "-o", "-"]
    with running(command, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.read(2) == b"\x1f\x8b"
        recorder.stdout.close()
        assert recorder.wait(60) == 0


def test_a_finding_runs_the_command_once_and_fails_a_snapshot(launch, tmp_path):
    job = launch(sys.executable, "-uc", "print(); input()").ready()
    path, told = tmp_path / "run.tmon", tmp_path / "told"
    hook = f"echo $TRAINMON_FINDING >> {told}; cat > {told}.json"
    recorder = launch(*TRAINMON, "record", job.pid, "-o", path, "--on-finding", hook)
    assert trainmon("snapshot", job.pid, "--duration", 0.5, "--fail-on", "any").returncode == 2
    long_enough = ("snapshot", job.pid, "--duration", 13, "--fail-on", "gc,blocked")
    assert trainmon(*long_enough).returncode == 1
    wait_until(told.exists, "the command")
    recorder.process.terminate()
    assert (recorder.process.wait(), told.read_text()) == (0, "blocked\n")
    assert json.loads(told.with_suffix(".json").read_text())["verdict"] == "blocked"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("report", "/nowhere.tmon"), "no such file"),
        (("replay", "/"), "is a directory"),
        (("report", "x", "--from", "noon"), "not a time"),
        (("compare", "x", "y", "--fail-slower", "0.1"), "not a percentage"),
        (("snapshot", "99999999", "--fail-on", "slow"), "not one of any"),
        (("record", os.getpid(), "-o", "/nowhere/x"), "folder does not exist"),
    ],
)
def test_bad_input_gets_one_line(arguments, words):
    done = trainmon(*arguments)
    assert (done.returncode, done.stderr.count("\n"), words in done.stderr) == (2, 1, True)
