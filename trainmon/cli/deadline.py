"""Once trainmon is told to end, nothing keeps it for long."""

import os
import select
import signal
import threading
import time

_LOOK_EVERY = 0.25
_STALLED_AFTER = 8
"""Looks, and not seconds, since trainmon may be suspended. A reader gets 2 s to take more."""
_GIVE_UP_AFTER = 60
"""15 s, in which the last reading, a slow disk and a running --on-finding each had their turn."""
_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2


def prepare_deadline() -> None:
    """On the main thread. SIGURG does nothing by default, and with a handler it only interrupts."""
    signal.signal(signal.SIGURG, lambda *_: None)


def start_deadline(status: int) -> None:
    """`status` is the exit status if trainmon has to give up."""
    threading.Thread(target=_see_out, args=(status,), name="deadline", daemon=True).start()


def start_deadline_once(told: threading.Event) -> None:
    """For `run`'s recorder, whose exit status nobody reads."""

    def await_it() -> None:
        told.wait()
        _see_out(0)

    prepare_deadline()
    threading.Thread(target=await_it, name="deadline", daemon=True).start()


def _see_out(status: int) -> None:
    stalled_for = {_STANDARD_OUTPUT: 0, _STANDARD_ERROR: 0}
    for _ in range(_GIVE_UP_AFTER):
        time.sleep(_LOOK_EVERY)
        for stream, looks in stalled_for.items():
            stalled_for[stream] = 0 if _takes_more(stream) else looks + 1
            if stalled_for[stream] >= _STALLED_AFTER:
                _cut_off(stream)
    os._exit(status)


def _takes_more(stream: int) -> bool:
    """Also true if a write would fail at once."""
    poll = select.poll()
    poll.register(stream, select.POLLOUT)
    return bool(poll.poll(0))


def _cut_off(stream: int) -> None:
    """Writing then fails as if the reader had gone, and a report is saved elsewhere."""
    reader, writer = os.pipe()
    os.close(reader)
    os.dup2(writer, stream)
    os.close(writer)
    # A write that waits is interrupted, and tried again on the new pipe.
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)
