"""A job that clears its output folder does not take the recording with it."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.cli.test_run import AWAITS_THE_RECORDER
from tests.support.processes import TRAINMON, running, trainmon, wait_until
from tests.support.recordings import report_once
from trainmon.replay.files import load_report

pytestmark = pytest.mark.live

CLEARS = "import os, shutil; shutil.rmtree('out')\n"
AWAITS_THE_RESCUE = """
import glob, sys, time
while not glob.glob(os.path.expanduser("~/*.tmon")):
    time.sleep(0.03)
"""


@pytest.fixture
def home(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


def run(home, *command):
    return trainmon("run", "-o", "out/a.tmon", *command, cwd=home.parent, env={"HOME": str(home)})


@pytest.mark.parametrize("command", [("record", "-o"), ("attach", "--record")])
def test_a_recorder_says_where_it_is_and_fails(busy, home, tmp_path, command):
    path = tmp_path / "out" / "a.tmon"
    options = {"stderr": subprocess.PIPE, "text": True, "env": os.environ | {"HOME": str(home)}}
    with running([*TRAINMON, *command, path, str(busy.pid)], **options) as recorder:
        report_once(path, bool)
        beginning = path.read_bytes()
        shutil.rmtree(path.parent)
        (rescued,) = wait_until(lambda: list(home.iterdir()), "the rescue")
        recorder.terminate()
        said = recorder.stderr.read()
    assert (recorder.returncode, "Saved" in said, path.parent.exists()) == (2, False, False)
    assert said.endswith(f"{path} was removed, so the recording is in {rescued}.\n")
    assert (rescued.read_bytes().startswith(beginning), load_report(rescued).notes) == (True, [])


@pytest.mark.parametrize(
    "script",
    [CLEARS + AWAITS_THE_RESCUE + "os.mkdir('out')\n", AWAITS_THE_RECORDER + CLEARS],
    ids=["at the start", "at the end"],
)
def test_run_says_where_it_is_and_keeps_the_jobs_status(home, script):
    done = run(home, sys.executable, "-c", script + "sys.exit(7)")
    (rescued,) = home.iterdir()
    assert done.returncode == load_report(rescued).ending.exit_status == 7
    assert done.stderr.endswith(f"out/a.tmon was removed, so the recording is in {rescued}.\n")
    assert list(home.parent.glob("out/*")) == []


def test_an_empty_file_of_the_jobs_is_not_taken_for_ours(home):
    assert run(home, "sh", "-c", "rm out/a.tmon; touch out/a.tmon").returncode == 0
    assert (home.parent / "out" / "a.tmon").exists()
