"""Textual's driver, made to let go of a terminal that stalls or hangs up."""

import contextlib
import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any

from textual.app import App
from textual.drivers.linux_driver import LinuxDriver

from trainmon.tui.output import Output

_STANDARD_ERROR = 2


class TerminalDriver(LinuxDriver):
    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        encoding = sys.__stderr__.encoding if sys.__stderr__ else "utf-8"
        self._output = Output(
            _STANDARD_ERROR, encoding, lambda: app.call_later(app.refresh, layout=True)
        )
        self._is_started = self._is_closed = False
        # Textual's own handlers start a second reader of keys on any SIGCONT, even the one of a
        # hang-up after the screen has closed. Nothing ever stops that thread.
        signal.signal(signal.SIGTSTP, lambda *_: self._in_the_loop(self._suspend))
        signal.signal(signal.SIGCONT, lambda *_: self._in_the_loop(self._resume))
        self._watched_end, self._open_end = socket.socketpair()
        threading.Thread(target=self._await_hang_up, daemon=True).start()

    def write(self, data: str) -> None:
        self._output.write(data)

    def start_application_mode(self) -> None:
        self._is_started = True
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def stop_application_mode(self) -> None:
        self._is_started = False
        super().stop_application_mode()

    def close(self) -> None:
        self._is_closed = True
        for number in (signal.SIGTSTP, signal.SIGCONT):
            signal.signal(number, signal.SIG_DFL)
        self._finish_writing()
        # Another screen may follow in this process, so no thread must keep this one.
        self._output.close()
        self._open_end.close()

    def _finish_writing(self) -> None:
        super().close()
        self._output.drain()

    def _in_the_loop(self, step: Callable[[], None]) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(step)

    def _suspend(self) -> None:
        self._give_the_terminal_back()
        os.kill(os.getpid(), signal.SIGSTOP)

    def _resume(self) -> None:
        """Also after SIGSTOP, since the shell has then changed the terminal's modes."""
        if not self._is_closed and os.isatty(self.fileno):
            self._give_the_terminal_back()
            self.start_application_mode()
            self._app.refresh(layout=True)

    def _give_the_terminal_back(self) -> None:
        if self._is_started:
            self.stop_application_mode()
            self._finish_writing()

    def _await_hang_up(self) -> None:
        """No SIGHUP comes after `setsid` or `disown`, and it may be ignored."""
        poll = select.poll()
        poll.register(self.fileno, select.POLLHUP)
        poll.register(self._watched_end, select.POLLHUP)
        with self._watched_end:
            poll.poll()
        if not self._is_closed:
            self._in_the_loop(self._app.exit)
