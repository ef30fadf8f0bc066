"""However trainmon is told to end, it does, and has kept what it saw."""

import fcntl
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.processes import TRAINMON, is_alive, running, wait_until
from tests.support.pty_session import PtySession
from tests.support.recordings import report_once
from trainmon.replay.files import load_report

pytestmark = pytest.mark.live

RECORDING = Path(__file__).parents[1] / "recording" / "format-1.tmon"
LEFT_THE_SCREEN = "\x1b[?1049l"


@pytest.fixture
def on_a_terminal(tmp_path):
    sessions = []

    def on_a_terminal(*arguments, **options):
        sessions.append(PtySession(*arguments, cwd=tmp_path, **options))
        return sessions[-1]

    yield on_a_terminal
    for each in sessions:
        each.close()


@pytest.fixture
def full_pipe():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    yield writer
    os.close(reader)
    os.close(writer)


def is_whole(path):
    return not any("cut off" in note for note in load_report(path).notes)


def quit_and_hang_up(screen):
    screen.press("q")
    screen.wait_for(LEFT_THE_SCREEN)
    screen.hang_up()


def stall_and_quit(screen):
    screen.stall()
    screen.press("12" * 100 + "q")


def stall_and_terminate(screen):
    screen.stall()
    screen.press("2")
    screen.process.terminate()


def continue_and_quit(screen):
    for _ in range(3):
        screen.process.send_signal(signal.SIGCONT)
        screen.wait_for("quit")
    quit_and_hang_up(screen)


def interrupt(screen):
    screen.process.send_signal(signal.SIGINT)


@pytest.mark.parametrize(
    "end",
    [
        quit_and_hang_up,
        stall_and_quit,
        stall_and_terminate,
        continue_and_quit,
        interrupt,
        PtySession.hang_up,
    ],
)
def test_the_screen_ends_and_finishes_its_recording(busy, on_a_terminal, tmp_path, end):
    screen = on_a_terminal("attach", busy.pid, "--record", "run.tmon")
    screen.wait_for("quit")
    children = wait_until(psutil.Process(screen.process.pid).children, "a sampler")
    end(screen)
    # Python gives up its handlers in its last moments.
    assert screen.exit_status() in (0, -signal.SIGHUP)
    assert is_whole(tmp_path / "run.tmon")
    wait_until(lambda: not any(map(is_alive, children)), "the samplers to end")


def test_a_signal_before_the_screen_is_up_ends_it_too(busy, on_a_terminal, tmp_path):
    screen = on_a_terminal("attach", busy.pid, "--record", "run.tmon")
    path = tmp_path / "run.tmon"
    wait_until(lambda: path.exists() and path.stat().st_size, "the first reading", every=0.002)
    screen.process.terminate()
    assert (screen.exit_status(), is_whole(path), screen.is_raw()) == (0, True, False)


@pytest.mark.parametrize("arguments", [("attach",), ("replay", RECORDING), ("demo", "--replay")])
def test_a_screen_ends_with_a_terminal_that_sends_no_signal(on_a_terminal, arguments):
    screen = on_a_terminal(*arguments, controlling=False)
    screen.wait_for("quit")
    screen.hang_up()
    assert screen.exit_status() == 0


def test_a_terminated_table_restores_the_terminal(on_a_terminal):
    screen = on_a_terminal("attach")
    screen.wait_for("quit")
    screen.process.terminate()
    assert (screen.exit_status(), screen.is_raw()) == (0, False)


def test_a_suspended_screen_gives_the_terminal_back_and_takes_it_again(on_a_terminal):
    screen = on_a_terminal("replay", RECORDING)
    screen.wait_for("quit")
    screen.process.send_signal(signal.SIGTSTP)
    screen.wait_for(LEFT_THE_SCREEN)
    process = psutil.Process(screen.process.pid)
    wait_until(lambda: process.status() == psutil.STATUS_STOPPED, "it to stop")
    assert not screen.is_raw()
    process.resume()
    screen.wait_for("quit")
    screen.press("q")
    assert (screen.exit_status(), screen.is_raw()) == (0, False)


@pytest.mark.parametrize("command", [("record", "-o"), ("attach", "--record")])
def test_a_pipe_that_nobody_reads_does_not_keep_a_recorder(busy, full_pipe, tmp_path, command):
    path = tmp_path / "run.tmon"
    line = [*TRAINMON, *command, path, str(busy.pid)]
    with running(line, stdout=full_pipe, stderr=full_pipe) as recorder:
        main_thread = Path(f"/proc/{recorder.pid}/wchan")
        wait_until(lambda: "pipe_write" in main_thread.read_text(), "it to be held up")
        recorder.send_signal(signal.SIGHUP)
    assert (recorder.returncode, is_whole(path)) == (0, True)


def test_lines_whose_reader_goes_leave_a_whole_recording(busy, tmp_path):
    path = tmp_path / "run.tmon"
    command = [*TRAINMON, "attach", str(busy.pid), "--record", path]
    with running(command, stdout=subprocess.PIPE) as attach:
        attach.stdout.readline()
        attach.stdout.close()
    assert (attach.returncode, is_whole(path)) == (0, True)


def test_a_report_that_a_stalled_pipe_does_not_take_goes_home(busy, full_pipe, tmp_path):
    command = [*TRAINMON, "snapshot", str(busy.pid), "--duration=1h", "--format=json"]
    options = {"stdout": full_pipe, "stderr": subprocess.PIPE, "env": {"HOME": str(tmp_path)}}
    with running(command, **options) as snapshot:
        snapshot.stderr.readline()
        snapshot.terminate()
    (rescued,) = tmp_path.glob("trainmon-*.json")
    assert (snapshot.returncode, json.loads(rescued.read_text())["job"]["pid"]) == (2, busy.pid)


def _command_of(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:  # A py-spy that has done its part.
        return None


def test_run_ends_although_nobody_reads_its_summary(busy, full_pipe, tmp_path):
    path = tmp_path / "run.tmon"
    command = [*TRAINMON, "run", "-o", path, *busy.process.args]
    with running(command, stdout=subprocess.DEVNULL, stderr=full_pipe) as run:
        report_once(path, bool)
        family = psutil.Process(run.pid).children(recursive=True)
        (job,) = (each for each in family if _command_of(each) == busy.process.args)
        run.kill()
    try:
        wait_until(lambda: [each for each in family if is_alive(each)] == [job], "ours to end")
    finally:
        for each in filter(is_alive, family):
            each.kill()
    assert is_whole(path)


def test_a_signal_while_connecting_ends_the_connection_too():
    with running([*TRAINMON, "snapshot", "--via", "sh -c 'exec sleep 60' --"]) as snapshot:
        children = psutil.Process(snapshot.pid).children
        (link,) = wait_until(lambda: [c for c in children() if c.name() == "sleep"], "the link")
        snapshot.terminate()
    assert snapshot.returncode == 128 + signal.SIGTERM
    wait_until(lambda: not is_alive(link), "the link to end")


def test_a_demo_whose_terminal_goes_while_it_starts_leaves_nothing(on_a_terminal):
    screen = on_a_terminal("demo", "host-bound")
    children = psutil.Process(screen.process.pid).children
    (job,) = wait_until(lambda: [c for c in children() if "trainmon-demo" in c.cwd()], "the job")
    folder = job.cwd()
    screen.hang_up()
    assert screen.exit_status() == 128 + signal.SIGHUP
    assert (is_alive(job), os.path.exists(folder)) == (False, False)


NEVER_RETURNS = """
import signal, threading
from trainmon.cli import deadline, signals
deadline._GIVE_UP_AFTER = 1
signals.StopSignals(lambda: None)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print(flush=True)
threading.Event().wait()
"""


def test_a_main_thread_that_is_stuck_is_given_up():
    with running([sys.executable, "-c", NEVER_RETURNS], stdout=subprocess.PIPE) as stuck:
        stuck.stdout.readline()
        stuck.terminate()
    assert stuck.returncode == 128 + signal.SIGTERM
