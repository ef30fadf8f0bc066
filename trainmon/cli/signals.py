"""Lets a signal end the watching, so that what was seen until then is kept."""

import contextlib
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator

from trainmon.cli.deadline import prepare_deadline, start_deadline

_ECHO = 0.5
"""`timeout` signals a process and then its group, and a hang-up may come from two senders."""
_BY_A_SIGNAL = 128
"""A shell adds the signal's number to it."""
_GAVE_UP = 2
_NO_SIGNAL = 0
_STANDARD_OUTPUT = 1


def _endings() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


class StopSignals:
    """Ctrl-C, SIGTERM or a hang-up calls `stop`, on another thread, and starts the deadline.

    A later Ctrl-C or SIGTERM ends trainmon at once.
    """

    def __init__(self, stop: Callable[[], object]) -> None:
        self._stop = stop
        self._first: float | None = None
        self._seen: set[int] = set()
        # Python calls a handler only once the main thread runs, and that may be stuck.
        self._reader, self._writer = os.pipe()
        os.set_blocking(self._writer, False)
        signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        prepare_deadline()
        self._before = {number: signal.signal(number, self._handle) for number in _endings()}
        threading.Thread(target=self._await_one, name="signals", daemon=True).start()

    @property
    def came(self) -> bool:
        return self._first is not None

    def leave(self) -> None:
        """Does what a signal would, for a user who has quit."""
        os.write(self._writer, bytes([_NO_SIGNAL]))

    def leave_with_the_reader(self) -> None:
        """Of standard output. Otherwise only the next line would show that it has gone."""

        def await_its_end() -> None:
            poll = select.poll()
            poll.register(_STANDARD_OUTPUT, select.POLLHUP)
            if not poll.poll()[0][1] & select.POLLNVAL:
                self.leave()

        threading.Thread(target=await_its_end, daemon=True).start()

    def release(self) -> None:
        """For a trainmon that goes on to something else."""
        for number, handler in self._before.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(-1)
        os.close(self._writer)

    def _await_one(self) -> None:
        while got := os.read(self._reader, 1):
            if (number := got[0]) == _NO_SIGNAL or number in self._before:
                start_deadline(_BY_A_SIGNAL + number if number else _GAVE_UP)
                self._stop()
                return
        os.close(self._reader)  # It was released.

    def _handle(self, number: int, _frame: object) -> None:
        repeated = number in self._seen
        self._seen.add(number)
        if self._first is None:
            self._first = time.monotonic()
        elif repeated and time.monotonic() - self._first > _ECHO:
            if number == signal.SIGINT:
                raise KeyboardInterrupt
            if number == signal.SIGTERM:
                signal.signal(number, self._before[signal.SIGTERM])
                signal.raise_signal(number)


@contextlib.contextmanager
def unwinding() -> Iterator[None]:
    """While there is nothing to keep yet, a signal exits through the code that cleans up."""

    def unwind(number: int, _frame: object) -> None:
        for each in before:  # Its echo must not interrupt that code.
            signal.signal(each, lambda *_: None)
        start_deadline(_BY_A_SIGNAL + number)
        sys.exit(_BY_A_SIGNAL + number)

    prepare_deadline()
    before = {number: signal.getsignal(number) for number in _endings()}
    for number in before:
        signal.signal(number, unwind)
    yield
    for number, handler in before.items():
        if signal.getsignal(number) is unwind:
            signal.signal(number, handler)
