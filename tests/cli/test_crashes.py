"""A crash, through each command."""

import json
import subprocess
import sys
import urllib.request

import psutil
import pytest

from tests.support.processes import TRAINMON, running, trainmon, wait_until
from trainmon.recording.reader import Recording
from trainmon.replay.files import load_report

pytestmark = pytest.mark.live

FAILS = """import os, resource, sys, time
assert sys.excepthook is sys.__excepthook__
while not (os.path.exists("job.tmon") and os.path.getsize("job.tmon")):
    time.sleep(0.03)
resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
os.mkdir(name := "".join(reversed("tneitap")))
kept = [os.open(name, os.O_RDONLY) for _ in range(99)]
"""


def assert_named(report):
    exception = report["ending"]["exception"]
    assert (report["verdict"], exception["type"]) == ("crashed", "OSError")
    assert (exception["location"]["line"], exception["cause"]) == (7, "too many files were open")
    assert "patient" not in json.dumps(report)


@pytest.fixture
def command(tmp_path):
    (tmp_path / "job.py").write_text(FAILS)
    return [sys.executable, tmp_path / "job.py"]


def test_run_learns_the_exception_without_a_log_and_runs_the_hook(command, tmp_path):
    hook = "--on-finding=cat > $TRAINMON_FINDING.json"
    done = trainmon("run", "-o", "job.tmon", hook, *command, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.count("Traceback") == 1
    assert "crashed: The job crashed with OSError at job.py:7" in done.stderr
    assert_named(json.loads((tmp_path / "crashed.json").read_text()))
    recording = Recording.open(tmp_path / "job.tmon")
    assert "patient" not in repr(list(recording.ticks(*recording.bounds())))


def test_record_serves_the_crash_before_it_exits(command, tmp_path):
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with (tmp_path / "log").open("w") as log, running(command, cwd=tmp_path, stderr=log) as job:
        record = [*TRAINMON, "record", str(job.pid), "-o", "job.tmon", "--metrics-port=0"]
        with running(record, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as recorder:
            url = next(line for line in recorder.stderr if "Metrics are at" in line).split()[-1]
            next(line for line in recorder.stderr if "until the crash has been scraped" in line)
            with fetch(url) as answer:
                assert b'finding_cost_ratio{kind="crashed",rank=""} 1.0' in answer.read()
    assert recorder.returncode == 0
    assert load_report(tmp_path / "job.tmon").ending.exception.type == "OSError"


def test_snapshot_fails_on_a_crash(command, tmp_path):
    with (tmp_path / "log").open("w") as log, running(command, cwd=tmp_path, stderr=log) as job:
        snapshot = ["snapshot", str(job.pid), "--duration=1h", "--format=json", "--fail-on=crashed"]
        with running([*TRAINMON, *snapshot], stdout=subprocess.PIPE) as watcher:
            held = psutil.Process(watcher.pid).open_files
            wait_until(lambda: log.name in (each.path for each in held()), "the log to be held")
            (tmp_path / "job.tmon").write_text("go")
            assert_named(json.load(watcher.stdout))
    assert watcher.returncode == 1
