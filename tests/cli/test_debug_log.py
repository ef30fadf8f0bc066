import subprocess
import sys

FAILING_PROBE = """
import sys
from pathlib import Path
from trainmon.cli.debug_log import start
from trainmon.probes.guard import Guards

def read_disks():
    raise KeyError(sys.argv[2])

start(Path(sys.argv[1]), "record")
for _ in range(3):
    Guards().ask("the disks", "io", read_disks, None)()
"""


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)


def test_a_failure_is_logged_once_with_its_traceback_and_no_value(tmp_path):
    log = tmp_path / "log"
    done = python("-c", FAILING_PROBE, log, "hunter2")
    text = log.read_text()
    assert (done.returncode, done.stderr, log.stat().st_mode & 0o777) == (0, "", 0o600)
    assert (text.count("in read_disks"), text.count("\nKeyError\n")) == (1, 1)
    assert "hunter2" not in text


def test_no_file_is_replaced_and_the_job_runs_all_the_same(tmp_path):
    (log := tmp_path / "log").write_text("mine")
    refused = python("-m", "trainmon", "report", "x.tmon", "--debug-log", log)
    assert (refused.returncode, "exists already" in refused.stderr) == (2, True)
    job = "-o", tmp_path / "a.tmon", "echo", "ran"
    done = python("-m", "trainmon", "run", "--debug-log", log, *job)
    assert (done.returncode, done.stdout, log.read_text()) == (0, "ran\n", "mine")
    assert "without a debug log" in done.stderr
