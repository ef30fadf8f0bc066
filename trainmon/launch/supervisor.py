"""Runs a command as if we were not there, with a recorder beside it.

This process only passes on signals and the exit status, so no fault of the recorder reaches the
job. The recorder is the job's sibling: admitting it admits none of the job's own processes.
"""

import contextlib
import os
import resource
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

from trainmon.launch.admission import admitting

Recorder = Callable[[int, threading.Event], None]
"""It gets the job's PID, and an event that is set if the supervisor dies."""

_PASSED_ON = {
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU, signal.SIGWINCH),
}
_AWAITED = _PASSED_ON | {signal.SIGCHLD}
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_SAME_MOMENT, _SUMMARY_PATIENCE = 0.05, 30.0


def supervise(command: Sequence[str], variables: Mapping[str, str], record: Recorder) -> int:
    """The job's wait status. Raises OSError if it cannot be started."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    recorder, to_recorder = _fork(lambda line: _record(line, record))
    witness, to_witness = _fork(_witness, to_recorder)
    job = os.posix_spawnp(
        command[0],
        list(command),
        {**admitting(recorder), **variables},
        setsigmask=mask,
        setsigdef=_IGNORED_BY_PYTHON,
    )
    with contextlib.suppress(OSError):
        to_recorder.send(str(job).encode())
    # The job is left a zombie, in which the recorder can read how it ended.
    while not _has_ended(job):
        number = signal.sigwait(_AWAITED)
        if number != signal.SIGCHLD and not _reached_the_job(number, job, to_witness):
            with contextlib.suppress(PermissionError):
                os.kill(job, number)
    _await_summary(recorder)
    # In a container, PID 1 may never reap an orphan.
    for helper in (witness, recorder):
        os.kill(helper, signal.SIGKILL)
        os.waitpid(helper, 0)
    return os.waitpid(job, 0)[1]


def end_as(status: int) -> NoReturn:
    """A shell tells death by a signal from an exit: after Ctrl-C it also stops its script."""
    if (code := os.waitstatus_to_exitcode(status)) < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-code])
        os.kill(os.getpid(), -code)
    sys.exit(code if code >= 0 else 128 - code)


def _fork(
    serve: Callable[[socket.socket], None], *not_its: socket.socket
) -> tuple[int, socket.socket]:
    ours, theirs = socket.socketpair()
    if pid := os.fork():
        theirs.close()
        return pid, ours
    try:
        for line in (ours, *not_its):
            line.close()
        # Whoever reads the job's output must not wait for us to close it.
        for descriptor in (0, 1):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        serve(theirs)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _record(line: socket.socket, record: Recorder) -> None:
    os.setsid()  # Out of reach of Ctrl-C and Ctrl-Z.
    # A scheduler's warning goes to every process, and what the job does next is worth recording.
    for number in _PASSED_ON:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    if job := line.recv(32):
        orphaned = threading.Event()

        def await_the_supervisors_end() -> None:
            with contextlib.suppress(OSError):
                line.recv(1)
            orphaned.set()

        threading.Thread(target=await_the_supervisors_end, daemon=True).start()
        record(int(job), orphaned)


def _witness(line: socket.socket) -> None:
    """Stays in our process group, and says whether it got a signal too."""
    with contextlib.suppress(OSError):
        while asked := line.recv(1):
            line.send(bytes([signal.sigtimedwait(list(asked), _SAME_MOMENT) is not None]))


def _reached_the_job(number: int, job: int, to_witness: socket.socket) -> bool:
    """Ctrl-C and schedulers signal the whole group. A second copy could abort a last checkpoint."""
    try:
        to_witness.send(bytes([number]))
        return to_witness.recv(1) == b"\1" and os.getpgid(job) == os.getpgrp()
    except OSError:
        return False


def _has_ended(pid: int) -> bool:
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def _await_summary(recorder: int) -> None:
    deadline = time.monotonic() + _SUMMARY_PATIENCE
    while not _has_ended(recorder):
        if not signal.sigtimedwait([signal.SIGCHLD], max(0.0, deadline - time.monotonic())):
            return
