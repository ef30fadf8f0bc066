"""Real processes, blocked in real system calls."""

import os
import sys

import pytest

from tests.support.processes import wait_until
from trainmon.probes.waits import blocked_on

LISTEN = "import socket; s = socket.create_server(('127.0.0.1', 0)); a = s.getsockname()"


@pytest.mark.parametrize(
    ("setup", "wait", "kind"),
    [
        ("import time", "time.sleep(600)", "sleep"),
        (f"{LISTEN}; c = socket.create_connection(a)", "c.recv(1)", "network"),
        (f"{LISTEN}; c = socket.create_connection(a, 600)", "c.recv(1)", "network"),
        ("import socket; a, b = socket.socketpair()", "a.recv(1)", "other"),
        ("import sys", "sys.stdin.read()", "other"),
    ],
)
def test_the_kind_of_wait(launch, setup, wait, kind):
    job = launch(sys.executable, "-c", f"{setup}; print(flush=True); {wait}").ready()
    assert wait_until(lambda: blocked_on(job.pid) == (kind, None), kind)


def test_a_slow_open_gives_its_folder_although_no_descriptor_exists_yet(launch):
    code = "import os; os.mkdir('a b'); os.mkfifo('a b/f'); print(flush=True); open('a b/f')"
    job = launch(sys.executable, "-c", code).ready()
    folder = os.path.realpath(job.folder / "a b")
    assert wait_until(lambda: blocked_on(job.pid) == ("file", folder), "the open")
