"""`trainmon demo` where there is no torch."""

import gzip
import re
import subprocess
import sys

import pytest

from tests.support.terminal import Terminal
from trainmon.demo.scenarios import RECORDING

WITHOUT_TORCH = [
    *("env", "PATH=/nowhere"),
    *(sys.executable, "-c"),
    "import runpy, sys; sys.modules['torch'] = None; runpy.run_module('trainmon', {}, '__main__')",
    "demo",
]


def test_without_a_terminal_it_prints_a_labelled_report():
    done = subprocess.run(WITHOUT_TORCH, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("This is a replay")
    assert "photos.py" in done.stdout
    assert "That needs torch: " in done.stderr


@pytest.mark.parametrize("option", ["--fixed", "host-bound"])
def test_no_other_scenario_is_answered_with_the_recording(option):
    done = subprocess.run([*WITHOUT_TORCH, option], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, "needs torch" in done.stderr) == (2, "", True)


@pytest.mark.live
def test_the_screen_is_labelled_also_after_a_key(tmp_path):
    terminal = Terminal(tmp_path, WITHOUT_TORCH)
    try:
        terminal.wait_for("Replay of a recorded job")
        terminal.press("Space")
        assert "Replay of a recorded job" in terminal.wait_for("PAUSED")
    finally:
        terminal.close()


def test_the_recording_is_small_and_has_only_neutral_paths():
    assert RECORDING.stat().st_size < 200_000
    paths = set(re.findall(r'"(/\w[^"]*)"', gzip.decompress(RECORDING.read_bytes()).decode()))
    neutral = ("/home/user/project", "/opt/venv/", "/usr/", "/data", "/sys/fs/cgroup/job", "/dev/")
    assert [path for path in paths if not path.startswith(neutral)] == []
