"""Passes on to the job the signals that were meant for it, once.

The job knows its parent's PID, and everybody else knows that of `run`. They are two processes,
since a sender such as kill(1) is gone before anybody can ask whose child it was.
"""

import contextlib
import os
import signal
import socket
import struct
import time
from collections.abc import Iterator

from trainmon.probes.linux import procfs

_JOB_CONTROL = {signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGCONT}
AWAITED = signal.valid_signals() - _JOB_CONTROL - {signal.SIGKILL}
_ENDINGS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_REPORT = struct.Struct("ii")
"""A signal's number and its sender."""
_SAME_MOMENT = 0.05
"""A scheduler signals one process after the other."""
_REMEMBERED = 2.0
"""On a busy host, `run` may report a group's signal this much later than the parent got it."""


def report_signals(parent: int, line: socket.socket) -> int:
    """In `run`, until the job's parent ends. Returns its wait status."""
    while True:
        got = signal.sigwaitinfo(AWAITED)
        if got.si_signo != signal.SIGCHLD:
            with contextlib.suppress(OSError):
                line.send(_REPORT.pack(got.si_signo, got.si_pid), socket.MSG_NOSIGNAL)
            os.kill(parent, signal.SIGCHLD)  # It waits for signals, and not on the line.
            continue
        changed, status = os.waitpid(parent, os.WNOHANG | os.WUNTRACED)
        if changed and os.WIFSTOPPED(status):
            os.kill(parent, signal.SIGCONT)  # Ctrl-Z would have stopped us too.
        elif changed:
            return status


class Relay:
    """In the job's parent, whose own signals only show which ones went to the whole group."""

    def __init__(self, job: int, line: socket.socket) -> None:
        self.told_to_end = False
        self._job, self._line = job, line
        self._heard: dict[tuple[int, int], float] = {}

    def serve(self, seconds: float) -> None:
        """Returns after one signal, such as that of a child's end."""
        self._hear(signal.sigtimedwait(AWAITED, seconds))
        for number, sender in self._reported():
            if self._is_the_jobs(sender):
                continue
            self.told_to_end |= number in _ENDINGS
            if not self._reached_the_job(number, sender):
                with contextlib.suppress(PermissionError):
                    os.kill(self._job, number)

    def _reported(self) -> Iterator[tuple[int, ...]]:
        with contextlib.suppress(OSError):
            while report := self._line.recv(_REPORT.size, socket.MSG_DONTWAIT):
                yield _REPORT.unpack(report)

    def _hear(self, got: signal.struct_siginfo | None) -> None:
        now = time.monotonic()
        self._heard = {key: at for key, at in self._heard.items() if now - at < _REMEMBERED}
        if got:
            self._heard[got.si_signo, got.si_pid] = now

    def _is_the_jobs(self, pid: int) -> bool:
        while pid != self._job and (stat := procfs.stat(pid)):
            pid = stat.parent
        return pid == self._job

    def _reached_the_job(self, number: int, sender: int) -> bool:
        """Ctrl-C and schedulers signal the whole group. A second copy could abort a checkpoint."""
        if (number, sender) not in self._heard:
            self._hear(signal.sigtimedwait([number], _SAME_MOMENT))
        to_us_too = self._heard.pop((number, sender), None) is not None
        return to_us_too and os.getpgid(self._job) == os.getpgrp()
