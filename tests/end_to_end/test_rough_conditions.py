"""Whatever the job, the host or py-spy does, every view draws and the report says what it lacks."""

import fcntl
import json
import os
import pty
import signal
import subprocess
import sys
import termios
import time

import pytest

from tests.support.evidence import UNDECIDED, own_kinds
from tests.support.processes import TRAINMON, wait_until
from tests.support.recordings import report_once, saved
from tests.support.screen import screen_of
from tests.support.ticks import kinds
from trainmon.probes.linux import procfs
from trainmon.render.formats import render
from trainmon.replay.files import load_report
from trainmon.session.watch import LIVE_WINDOW, Watch
from trainmon.sources.live import LiveSource

pytestmark = pytest.mark.parallel

BUSY = """
def work():
    print("ready", flush=True)
    for step in range(10**12): sum(range(1000))
"""


@pytest.fixture
def run(launch, tmp_path):
    def run(ending="work()", name="job.py", before=""):
        (script := tmp_path / name).write_text(f"{before}{BUSY}{ending}\n")
        os.utime(script, (0, 0))
        return launch(sys.executable, script).ready()

    return run


@pytest.fixture
def watch(tmp_path):
    def watch(job, until):
        source, watch, ticks = LiveSource(job.pid, 60), Watch(LIVE_WINDOW), []
        for tick in source:
            ticks.append(tick)
            watch.add(tick)
            if until(report := watch.report()):
                break
        else:
            pytest.fail(render(report, "text"))
        assert "q quit" in screen_of(report, (160, 50), "23456")
        assert all(
            render(load_report(saved(ticks, tmp_path / "a.tmon")), f) for f in ("html", "md")
        )
        return report

    return watch


def gaps(report):
    return " ".join([*report.notes, *(each.reason for each in report.missing)])


def sees_the_work(report):
    return any(hot.location.function == "work" for hot in report.hot_lines)


@pytest.mark.alone
def test_workers_that_respawn_several_times_a_second(start, watch):
    job = start("cpu_loop.py", "--batches=2", "--model=tiny", "--workers=2")
    report = watch(
        job, lambda report: report.window.seconds >= 5 and report.verdict not in UNDECIDED
    )
    # On a busy host, a lack of cores may rightly be named too.
    assert set(kinds(report)) - {"cpu_limited"} == {"worker_restart"}


@pytest.mark.parametrize(("count", "shown"), [(40, "and 39 alike"), (500, "sum(range(1000))")])
def test_idle_threads_are_grouped_and_a_crowd_hides_no_work(run, watch, count, shown):
    idle = f"from threading import *\nfor _ in range({count}): Thread(target=Event().wait).start()"
    assert shown in screen_of(watch(run(before=idle), sees_the_work), keys="5")


def test_a_stack_1000_deep(run, watch):
    descend = (
        "import sys\nsys.setrecursionlimit(2000)\ndown = lambda n: down(n - 1) if n else work()"
    )
    report = watch(run(f"{descend}\ndown(1000)"), sees_the_work)
    assert len(report.stacks.trainer[0][0]) > 1000


@pytest.mark.parametrize(
    "name", ["my job [v2].py", "训练 تدريب.py", os.fsdecode(b"\xff\x1b[2J.py")]
)
def test_odd_paths(run, watch, name):
    report = watch(run(name=name), lambda report: sees_the_work(report) or "py-spy" in gaps(report))
    assert "\x1b" not in render(report, "text")
    assert not name.isprintable() or "sum(range(1000))" in report.hot_lines[0].location.text


def test_a_deleted_source_file_leaves_the_line_without_its_text(run, watch, tmp_path):
    job = run()
    (tmp_path / "job.py").unlink()
    report = watch(job, sees_the_work)
    assert (report.hot_lines[0].location.text, "job.py cannot be read" in gaps(report)) == (
        None,
        True,
    )


def test_an_edited_source_file_is_not_believed(run, watch, tmp_path):
    job = run()
    (tmp_path / "job.py").write_text("import gc\n" * 9)
    os.utime(tmp_path / "job.py", (time.time() + 5,) * 2)
    report = watch(job, sees_the_work)
    assert (report.hot_lines[0].location.text, "job.py changed" in gaps(report)) == (None, True)


def test_a_file_that_hangs_costs_only_its_own_text(run, watch, tmp_path, request):
    """While we hold a lease on a file, opening it blocks as on a dead mount."""
    (tmp_path / "slow.py").write_text("def call(work):\n    work()\n")
    job = run("import slow\nslow.call(work)")
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    request.addfinalizer(lambda: signal.signal(signal.SIGIO, before))
    with (tmp_path / "slow.py").open() as held:
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        report = watch(
            job, lambda report: sees_the_work(report) and report.hot_lines[0].location.text
        )
    assert "slow.py does not answer" in gaps(report)


def test_a_stopped_job(run, watch):
    os.kill((job := run()).pid, signal.SIGSTOP)
    assert "kill -CONT" in watch(job, lambda report: report.findings).findings[0].advice[0]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("kill -SEGV $$", "ended by signal 11"),
        ("exec sleep 600", "did not finish"),
        ("head -c 9999 /dev/urandom; printf '\\033[2J' >&2", "py-spy failed"),
        (
            """echo '{"profiles":[{"name":"Thread 1","samples":[[7]]}],"shared":{"frames":[]}}'""",
            "no profile",
        ),
    ],
    ids=["crashes", "hangs", "prints garbage", "contradicts itself"],
)
def test_a_py_spy_that_fails(run, watch, tmp_path, monkeypatch, script, reason):
    (broken := tmp_path / "py-spy").write_text(f"#!/bin/sh\n{script}\n")
    broken.chmod(0o755)
    monkeypatch.setattr("trainmon.probes.stacks.pyspy.find_binary", lambda: str(broken))
    report = watch(run(), lambda report: reason in gaps(report) and report.cpu)
    assert report.verdict in ("unknown", *kinds(report))
    assert own_kinds(json.loads(render(report, "json"))) == []
    assert report.cpu.used_cores > 0
    assert gaps(report).isprintable()


def test_a_clock_that_jumps(run, watch, monkeypatch):
    job, real, jumps = run(), time.time, iter([0, 0, 86400, -86400])

    def jump(report):
        offset = next(jumps, -86400)
        monkeypatch.setattr(time, "time", lambda: real() + offset)
        return len(report.history) > 5 and sees_the_work(report)

    report = watch(job, jump)
    assert report.window.seconds < 60
    assert "sum(range(1000))" in report.hot_lines[0].location.text


def test_a_kernel_without_scheduler_statistics(run, watch, monkeypatch):
    read = procfs.read
    monkeypatch.setattr(
        procfs, "read", lambda p: None if "schedstat" in p or "pressure" in p else read(p)
    )
    report = watch(run(), sees_the_work)
    assert (report.processes[0].queued, "no scheduler statistics" in gaps(report)) == (None, True)


def test_a_terminal_that_stops_reading_holds_up_no_recording(run, tmp_path):
    (outer, inner), path = pty.openpty(), tmp_path / "job.tmon"
    termios.tcflow(inner, termios.TCOOFF)
    os.set_blocking(outer, False)
    command = [*TRAINMON, "attach", str(run().pid), "--record", path]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
    monitor = subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, **streams)
    shown = bytearray()

    def reads(words):
        try:
            shown.extend(os.read(outer, 1 << 16))
        except BlockingIOError:
            return words in shown

    try:
        report_once(path, lambda report: report.window.seconds > 4)
        termios.tcflow(inner, termios.TCOON)
        wait_until(lambda: reads(b"job.py:4"), "the screen")
        os.write(outer, b"q")
        wait_until(lambda: reads(b"Saved"), "the end")
        assert monitor.wait() == 0
    finally:
        monitor.kill()


@pytest.mark.parametrize("python", [True, False], ids=["another script", "no Python"])
def test_after_an_exec_the_old_lines_are_gone(run, watch, tmp_path, python):
    (second := tmp_path / "second.py").write_text("while True: sum(range(1000))\n")
    command = [sys.executable, str(second)] if python else ["sleep", "600"]
    become = f"lambda *_: os.execvp({command[0]!r}, {command!r})"
    job = run(before=f"import os, signal; signal.signal(signal.SIGUSR1, {become})")

    def files(report):
        return {os.path.basename(each.location.file) for each in report.hot_lines}

    def has_changed(report):
        if files(report) == {"job.py"} and not signalled:
            signalled.append(job.process.send_signal(signal.SIGUSR1))
        return "another program" in gaps(report) and (report.hot_lines or report.stacks_problem)

    signalled = []
    report = watch(job, has_changed)
    assert files(report) == ({"second.py"} if python else set())
    assert ("second.py" if python else "sleep") in report.job.command
