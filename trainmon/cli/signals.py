"""Lets a signal end the watching, so that what was seen until then is kept."""

import signal
import time
from collections.abc import Callable

_ECHO = 0.5
"""`timeout` signals a process and then its group, and a hang-up may come from two senders."""
_PATIENCE = 30
"""After SIGTERM. A pipe that nobody reads must not keep trainmon alive."""


class StopSignals:
    """Ctrl-C, SIGTERM or a hang-up calls `stop`. A later Ctrl-C or SIGTERM ends trainmon."""

    def __init__(self, stop: Callable[[], None]) -> None:
        self._stop = stop
        self._first: float | None = None
        self._seen: set[int] = set()
        signal.signal(signal.SIGINT, self._handle)
        self._terminate = signal.signal(signal.SIGTERM, self._handle)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
            signal.signal(signal.SIGHUP, self._handle)

    @property
    def came(self) -> bool:
        return self._first is not None

    def _handle(self, number: int, _frame: object) -> None:
        repeated = number in self._seen
        self._seen.add(number)
        if number == signal.SIGTERM and not repeated:
            signal.signal(signal.SIGALRM, lambda *_: self._give_up())
            signal.alarm(_PATIENCE)
        if self._first is None:
            self._first = time.monotonic()
            self._stop()
        elif repeated and time.monotonic() - self._first > _ECHO:
            if number == signal.SIGINT:
                raise KeyboardInterrupt
            if number == signal.SIGTERM:
                self._give_up()

    def _give_up(self) -> None:
        signal.signal(signal.SIGTERM, self._terminate)
        signal.raise_signal(signal.SIGTERM)
