"""Runs a command as if we were not there, with a recorder beside it.

This process only passes on signals and the exit status, so no fault of the recorder reaches the
job. The recorder is the job's sibling: admitting it admits none of the job's own processes.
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

RecordJob = Callable[[int, threading.Event], None]
"""It gets the job's PID, and an event that is set if the supervisor dies."""

_JOB_CONTROL = {signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGCONT}
_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE}
_AWAITED = signal.valid_signals() - _JOB_CONTROL - {signal.SIGKILL}
_SAME_MOMENT, _SUMMARY_PATIENCE = 0.05, 30.0


def supervise(command: list[str], file: File, record: RecordJob) -> NoReturn:
    """Ends as the job does. It raises only if the job has not started, with all as it was."""
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    helpers: list[int] = []

    def restore_signals() -> None:
        signal.signal(signal.SIGCHLD, on_child)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    try:
        recorder, to_recorder = _fork(lambda line: _record(line, record))
        helpers.append(recorder)
        os.close(file.descriptor)
        witness, to_witness = _fork(_witness, to_recorder)
        helpers.append(witness)
        environment = admitting(recorder, original_environment())
        environment[RECORDING] = os.path.abspath(file.path)
        until_exec, closed_by_exec = os.pipe()
        job = os.fork()
    except Exception:
        _end(helpers)
        restore_signals()
        raise
    if not job:
        try:
            restore_signals()
            become(command, environment)
        finally:
            os._exit(NOT_EXECUTABLE)
    try:
        os.close(closed_by_exec)
        os.read(until_exec, 1)
        with contextlib.suppress(OSError):
            to_recorder.send(str(job).encode(), socket.MSG_NOSIGNAL)
            release_inherited()
        _pass_on_signals(job, to_witness)
        _await_summary(recorder)
        _end(helpers)
    finally:
        _end_as(os.waitpid(job, 0)[1])


def _pass_on_signals(job: int, to_witness: socket.socket) -> None:
    """The job is left a zombie, in which the recorder can read how it ended."""
    while not _has_ended(job):
        number = signal.sigwait(_AWAITED)
        if number != signal.SIGCHLD and not _reached_the_job(number, job, to_witness):
            with contextlib.suppress(PermissionError):
                os.kill(job, number)


def _end(helpers: list[int]) -> None:
    """In a container, PID 1 may never reap an orphan."""
    for helper in helpers:
        os.kill(helper, signal.SIGKILL)
        os.waitpid(helper, 0)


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
    ours, theirs = socket.socketpair()
    if pid := os.fork():
        theirs.close()
        return pid, ours
    try:
        for line in (ours, *not_its):
            line.close()
        release_inherited()
        serve(theirs)
    except Exception as error:
        logging.getLogger(__name__).debug("Recording failed", exc_info=True)
        print(f"trainmon: Recording failed ({error!r}). The job goes on.", file=sys.stderr)
    finally:
        os._exit(0)


def _record(line: socket.socket, record: RecordJob) -> None:
    os.setsid()  # Out of reach of Ctrl-C and Ctrl-Z.
    # A scheduler's warning goes to every process, and what the job does next is worth recording.
    for number in _AWAITED - _FAULTS - {signal.SIGCHLD}:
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
        to_witness.send(bytes([number]), socket.MSG_NOSIGNAL)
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
