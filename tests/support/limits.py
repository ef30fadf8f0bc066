"""A pytest plugin: tests inherit no signal settings, and one that times out leaves no process."""

import contextlib
import os
import signal

import pytest

from trainmon.probes.clock import now
from trainmon.probes.linux import procfs
from trainmon.probes.linux.tree import ProcessTree

_CLOCK_TICK = 0.01
"""A process's start time is rounded down to it."""
_IGNORED_BY_PYTHON = {signal.SIGPIPE, signal.SIGXFSZ}


@pytest.fixture(scope="session", autouse=True)
def default_signals():
    """A child inherits an ignored signal but no handler. So pytest itself still outlasts nohup."""
    for number in signal.valid_signals() - _IGNORED_BY_PYTHON:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


@pytest.hookimpl(wrapper=True)
def pytest_timeout_set_timer():
    """Ends the test's processes first: once it unwinds, their children can no longer be found."""
    result = yield
    began, fail = now() - _CLOCK_TICK, signal.getsignal(signal.SIGALRM)

    def time_out(number, frame):
        _kill_those_started_since(began)
        fail(number, frame)

    if callable(fail):  # With --timeout-method=thread there is no handler.
        signal.signal(signal.SIGALRM, time_out)
    return result


def _kill_those_started_since(began):
    for pid in ProcessTree().descendants(os.getpid()):
        if (stat := procfs.stat(pid)) and stat.started >= began:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
