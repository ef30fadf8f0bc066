"""Runs a command as if we were not there, with a recorder beside it.

`run` starts the job's parent, and that starts the recorder and the job. The first two only pass on
signals and the exit status, so no fault of the recorder reaches the job. The recorder is the job's
sibling: admitting it admits none of the job's own processes.
"""

import contextlib
import logging
import os
import resource
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from trainmon.launch.admission import RECORDING, admitting
from trainmon.launch.bare import NOT_EXECUTABLE, become, original_environment
from trainmon.launch.descriptors import release_inherited
from trainmon.launch.files import File
from trainmon.launch.relay import AWAITED, Relay, report_signals
from trainmon.lifetime import die_with_parent

RecordJob = Callable[[int, threading.Event], None]
"""It gets the job's PID, and an event that is set once `run` is dead or in a hurry to end."""

_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE}
_SUMMARY_PATIENCE = 30.0
"""A long recording takes some seconds to sum up, and more on a busy host."""
_AN_HOUR = 3600.0
"""A wait for signals needs some limit, and nothing is due."""
_STARTED = b"\0"
_LONGEST_FAILURE = 4096


def supervise(command: list[str], file: File, record: RecordJob) -> NoReturn:
    """Ends as the job does. It raises only if the job has not started, with all as it was."""
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)

    def restore_signals() -> None:
        signal.signal(signal.SIGCHLD, on_child)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def become_the_job(environment: dict[str, str]) -> None:
        restore_signals()
        become(command, environment)

    try:
        parent, line = _fork(lambda line: _be_the_parent(line, file, record, become_the_job))
        os.close(file.descriptor)
        if (failure := line.recv(_LONGEST_FAILURE)) not in (_STARTED, b""):
            os.waitpid(parent, 0)
            raise ChildProcessError(failure.decode(errors="replace"))
    except Exception:
        restore_signals()
        raise
    with contextlib.suppress(OSError):
        release_inherited()
    _end_as(report_signals(parent, line))


def _be_the_parent(
    to_run: socket.socket,
    file: File,
    record: RecordJob,
    become_the_job: Callable[[dict[str, str]], None],
) -> None:
    die_with_parent()
    recorder = None
    try:
        recorder, to_recorder = _fork(lambda line: _record(line, record), to_run)
        os.close(file.descriptor)
        environment = admitting(recorder, original_environment())
        environment[RECORDING] = os.path.abspath(file.path)
        until_exec, closed_by_exec = os.pipe()
        while signal.sigtimedwait(AWAITED, 0):
            pass  # What the group got until now has not reached the job.
        job = os.fork()
    except Exception as error:
        if recorder:
            _end(recorder)
        to_run.send(repr(error).encode())
        return
    if not job:
        try:
            # Said here, since the job may stop its parent at once.
            to_run.send(_STARTED, socket.MSG_NOSIGNAL)
            become_the_job(environment)
        finally:
            os._exit(NOT_EXECUTABLE)
    try:
        os.close(closed_by_exec)
        os.read(until_exec, 1)
        with contextlib.suppress(OSError):
            to_recorder.send(str(job).encode(), socket.MSG_NOSIGNAL)
        with contextlib.suppress(OSError):
            release_inherited()
        relay = Relay(job, to_run)
        # The job is left a zombie, in which the recorder can read how it ended.
        while not _has_ended(job):
            relay.serve(_AN_HOUR)
        _await_summary(recorder, to_recorder, relay)
        _end(recorder)
    finally:
        _end_as(os.waitpid(job, 0)[1])


def _await_summary(recorder: int, line: socket.socket, relay: Relay) -> None:
    deadline = time.monotonic() + _SUMMARY_PATIENCE
    while not _has_ended(recorder) and (left := deadline - time.monotonic()) > 0:
        if relay.told_to_end:
            line.close()
        relay.serve(left)


def _has_ended(pid: int) -> bool:
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def _end(child: int) -> None:
    """In a container, PID 1 may never reap an orphan."""
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)


def _end_as(status: int) -> NoReturn:
    """A shell tells death by a signal from an exit: after Ctrl-C it also stops its script."""
    if (code := os.waitstatus_to_exitcode(status)) < 0:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            if -code != signal.SIGKILL:
                signal.signal(-code, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [-code])
            os.kill(os.getpid(), -code)
    os._exit(code if code >= 0 else 128 - code)


def _fork(
    serve: Callable[[socket.socket], None], *not_its: socket.socket
) -> tuple[int, socket.socket]:
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if pid := os.fork():
        theirs.close()
        return pid, ours
    try:
        for line in (ours, *not_its):
            line.close()
        serve(theirs)
    except Exception as error:
        logging.getLogger(__name__).debug("Recording failed", exc_info=True)
        print(f"trainmon: Recording failed ({error!r}). The job goes on.", file=sys.stderr)
    finally:
        os._exit(0)


def _record(line: socket.socket, record: RecordJob) -> None:
    release_inherited()
    os.setsid()  # Out of reach of Ctrl-C and Ctrl-Z.
    # A scheduler's warning goes to every process, and what the job does next is worth recording.
    for number in AWAITED - _FAULTS - {signal.SIGCHLD}:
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
