"""`attach` and `demo` in a real terminal."""

import gzip
import os
import re
import signal
import sys
from pathlib import Path
from subprocess import PIPE

import psutil
import pytest

from tests.support.evidence import UNDECIDED, decided_lines
from tests.support.processes import TRAINMON, is_alive, line_of, running, trainmon, wait_until
from tests.support.terminal import Terminal
from trainmon.replay.files import load_report

RECORDING = Path(__file__).parents[1] / "recording" / "format-1.tmon"


@pytest.fixture
def terminal(tmp_path):
    opened = []

    def terminal(*arguments):
        opened.append(Terminal(tmp_path, [*TRAINMON, *arguments]))
        return opened[-1]

    yield terminal
    for each in opened:
        each.close()


def test_the_verdict_shows_and_can_be_saved_after_the_job_ends(start, terminal, tmp_path):
    job = start("photos.py")
    screen = terminal("attach", job.pid, "--record", "run.tmon")
    text = screen.wait_for("GaussianBlur takes")
    assert f"photos.py:{line_of('photos.py', 'photo.width / 400))')}" in text
    for part in ("steps/s", "worker", "Data pipeline", "Hot lines", "q quit"):
        assert part in text
    screen.press("?")
    screen.wait_for("Save an HTML report")
    screen.press("?")
    screen.wait_for("Hot lines ─")

    screen.press("Space")
    screen.wait_for("PAUSED")
    screen.press("Home")
    screen.wait_for("Too few samples")
    screen.press("]")
    assert "PAUSED" in screen.wait_for("Slow DataLoader workers")
    screen.press("End")
    wait_until(lambda: "PAUSED" not in screen.screen(), "the live view")

    job.process.terminate()  # A kill would be a crash.
    assert "Slow DataLoader workers" in screen.wait_for("JOB ENDED")
    screen.press("s")
    screen.wait_for("Saved")
    (saved,) = tmp_path.glob(f"trainmon-{job.pid}-*.html")
    assert "GaussianBlur" in saved.read_text()
    screen.press("q")
    assert "slow_workers: " in screen.wait_for("exit status 0")
    recorded = load_report(tmp_path / "run.tmon")
    assert recorded.ending.last_stacks[0].pid == job.pid
    # On a busy host, a lack of cores may rightly lead for a while.
    verdicts = {span.verdict for span in recorded.timeline}
    assert verdicts - {*UNDECIDED, "cpu_limited"} == {"slow_workers"}


@pytest.mark.parallel
def test_replay_plays_a_recording_to_its_end(terminal):
    screen = terminal("replay", RECORDING)
    screen.wait_for("PLAYING")
    for _ in range(3):
        screen.press("+")
    assert "GaussianBlur" in screen.wait_for("AT THE END")
    screen.press("d")
    screen.press("Down")
    screen.wait_for("The job was ended by SIGTERM")
    screen.press("o")
    screen.wait_for("A recording holds none of the job's output.")


@pytest.mark.parallel
def test_the_log_outlasts_the_job_and_is_in_nothing_that_is_saved(terminal, tmp_path):
    code = "import sys; print(input(), flush=True); sys.exit(input())"
    with (
        (tmp_path / "job.out").open("w") as file,
        running([sys.executable, "-c", code], stdin=PIPE, stdout=file, stderr=file) as job,
    ):
        screen = terminal("attach", job.pid, "--record", "run.tmon")
        screen.wait_for("o Log")
        screen.press("o")
        screen.wait_for("The file is empty so far")
        os.write(job.stdin.fileno(), b"private words\n")
        screen.wait_for("private words")
        screen.press("1")
        os.write(job.stdin.fileno(), b"private last words\n")
        screen.wait_for("JOB ENDED")
    screen.press("o")
    screen.wait_for("private last words")
    screen.press("c")
    screen.press("s")
    screen.wait_for("Saved")
    copied = wait_until(screen.clipboard, "the copy")
    screen.press("q")
    screen.wait_for("exit status 0")
    (saved,) = tmp_path.glob("*.html")
    recorded = gzip.decompress((tmp_path / "run.tmon").read_bytes())
    assert "private" not in copied + saved.read_text()
    assert b"private words" not in recorded


@pytest.mark.parallel
def test_a_paused_replay_ends_when_its_terminal_goes(tmp_path):
    screen = Terminal(tmp_path, [*TRAINMON, "replay", RECORDING])
    try:
        screen.wait_for("PLAYING")
        screen.press("Space")
        screen.wait_for("PAUSED")
        (player,) = psutil.Process(screen.pid).children()
    finally:
        screen.close()
    assert wait_until(lambda: not is_alive(player), "the replay to end")


@pytest.mark.parallel
def test_snapshot_shows_progress_and_ctrl_c_gives_the_report_so_far(launch, terminal):
    job = launch(sys.executable, "-c", "print(flush=True)\nwhile True: pass").ready()
    screen = terminal("snapshot", job.pid, "--duration=1h")
    screen.wait_for(" of 3600 s")
    os.kill(psutil.Process(screen.pid).children()[0].pid, signal.SIGINT)
    text = screen.wait_for("exit status 0")
    assert ("Watched" in text, "of 3600 s" in text) == (True, False)


@pytest.mark.parallel
def test_the_demo_attaches_and_leaves_nothing_behind(terminal):
    screen = terminal("demo", "host-bound")
    pid = re.search(r"PID (\d+)", screen.wait_for("detector.py:"))[1]
    folder = os.readlink(f"/proc/{pid}/cwd")
    screen.press("q")
    screen.wait_for("exit status 0")
    assert not os.path.exists(f"/proc/{pid}")
    assert not os.path.exists(folder)


@pytest.mark.parallel
def test_the_demo_lists_its_scenarios():
    assert trainmon("demo", "--list").stdout.count("--fixed: ") == 5


def test_without_a_terminal_attach_prints_lines_until_the_job_ends(start, tmp_path):
    job, output = start("detector.py"), tmp_path / "lines"
    with (
        output.open("w") as file,
        running([*TRAINMON, "attach", str(job.pid)], stdout=file) as monitor,
    ):
        lines = wait_until(lambda: decided_lines(output.read_text().splitlines()), "a verdict")
        job.end()
    assert monitor.returncode == 0
    assert " host_bound: " in lines[0]
    assert "the job has ended" in " ".join(output.read_text().split())
    assert "\x1b" not in output.read_text()
