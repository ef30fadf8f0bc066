"""Ties a child process's life to ours, so that even `kill -9` leaves nothing behind."""

import ctypes
import signal

_PR_SET_PDEATHSIG = 1
# Resolved before any fork: the loader's lock may be held by another thread at that moment.
_prctl = ctypes.CDLL(None).prctl


def die_with_parent() -> None:
    """A `preexec_fn`. The signal also fires when the starting *thread* ends."""
    _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
