"""Writes to a terminal that may stall or go, without ever holding up the screen's loop."""

import os
import threading
from collections import deque
from collections.abc import Callable

_MOST_WAITING = 256
"""Writes. Starting or leaving the screen takes about 25, and a frame one to three."""
_CLOSING_PATIENCE = 2.0
"""For the codes that restore the terminal, over a slow link."""


class Output:
    """When too much waits, the oldest is dropped, and `repaint` is called after the stall."""

    def __init__(self, descriptor: int, encoding: str, repaint: Callable[[], object]) -> None:
        self._descriptor, self._encoding, self._repaint = descriptor, encoding, repaint
        self._waiting: deque[str] = deque(maxlen=_MOST_WAITING)
        self._changed = threading.Condition()
        self._writing = self._dropped = self._closed = False
        threading.Thread(target=self._serve, name="screen", daemon=True).start()

    def write(self, text: str) -> None:
        with self._changed:
            self._dropped |= len(self._waiting) == _MOST_WAITING
            self._waiting.append(text)
            self._changed.notify_all()

    def drain(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not (self._waiting or self._writing), _CLOSING_PATIENCE)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._writing = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if not self._waiting:
                    return
                text, dropped = "".join(self._waiting), self._dropped
                self._waiting.clear()
                self._writing, self._dropped = True, False
            self._send(text.encode(self._encoding, "backslashreplace"))
            if dropped:
                self._repaint()

    def _send(self, data: bytes) -> None:
        """Not through `sys.stderr`, whose lock a stalled write would hold."""
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
        except OSError:
            return  # The terminal has gone, which the driver sees too.
