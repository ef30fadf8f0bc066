"""Real processes, blocked in real system calls."""

import fcntl
import os
import re
import sys

import pytest

from tests.support.processes import wait_until
from trainmon.probes.waits.obstacles import obstacle_of
from trainmon.probes.waits.probe import blocked_on
from trainmon.probes.waits.syscalls import current_call

LISTEN = "import socket; s = socket.create_server(('127.0.0.1', 0)); a = s.getsockname()"
PEER = r"127\.0\.0\.1:\d+ \(descriptor 4\)"


@pytest.fixture
def blocked(launch):
    def blocked(setup, wait, kind):
        job = launch(sys.executable, "-c", f"{setup}; print(flush=True); {wait}").ready()
        wait_until(lambda: (blocked_on(job.pid, current_call(job.pid)) or [0])[0] == kind, kind)
        return job, current_call(job.pid)

    return blocked


@pytest.mark.parametrize(
    ("setup", "wait", "kind", "name"),
    [
        ("import time", "time.sleep(600)", "sleep", "a timer"),
        (f"{LISTEN}; c = socket.create_connection(a)", "c.recv(1)", "network", PEER),
        (f"{LISTEN}; c = socket.create_connection(a, 600)", "c.recv(1)", "network", PEER),
        ("import socket; a, b = socket.socketpair()", "a.recv(1)", "socket", r"socket:.* 3\)"),
        ("import sys", "sys.stdin.read()", "pipe", r"pipe:\[\d+\] \(standard input\)"),
        ("import os; r, w = os.pipe()", "os.write(w, bytes(1 << 24))", "pipe", r"pipe:.* 4\)"),
        ("import os; a, b = os.openpty()", "os.read(b, 1)", "terminal", r"/dev/pts/.*"),
        ("import threading", "threading.Event().wait()", "lock", ""),
        ("import os", "os.system('cat')", "child", ""),
    ],
)
def test_the_kind_of_wait_and_what_it_is_on(blocked, setup, wait, kind, name):
    job, call = blocked(setup, wait, kind)
    obstacle = obstacle_of(job.pid, call)
    assert re.fullmatch(name, obstacle.name if obstacle else "")
    assert bool(obstacle and obstacle.writing) == ("write" in wait)


@pytest.mark.parametrize(
    "sleep", ["time.sleep(600)", "select.select([], [], [], 600)", "ctypes.CDLL(None).sleep(600)"]
)
def test_a_sleep_says_how_long_it_may_last(blocked, sleep):
    _, call = blocked("import ctypes, select, time", sleep, "sleep")
    assert 500 < call.timer <= 600


@pytest.mark.parametrize("lock", ["flock", "lockf"])
def test_a_file_lock_names_its_holder(blocked, tmp_path, lock):
    with open(tmp_path / "lock", "w") as held:
        getattr(fcntl, lock)(held, fcntl.LOCK_EX)
        setup = f"import fcntl; f = open({held.name!r}, 'w')"
        job, call = blocked(setup, f"fcntl.{lock}(f, fcntl.LOCK_EX)", "file_lock")
        obstacle = obstacle_of(job.pid, call)
    assert (obstacle.name, obstacle.holder) == (f"{held.name} (descriptor 3)", os.getpid())
    assert obstacle.holder_cpu_time > 0


def test_a_slow_open_gives_its_folder_although_no_descriptor_exists_yet(blocked):
    setup = "import os; os.mkdir('a b'); os.mkfifo('a b/f')"
    job, call = blocked(setup, "open('a b/f')", "file")
    assert blocked_on(job.pid, call) == ("file", os.path.realpath(job.folder / "a b"))
