"""Leaves the job's descriptors to the job."""

import contextlib
import os
import sys

_STANDARD_ERROR = 2


def reserve_closed() -> None:
    """Or a file of ours would take the place of a closed stream. These close again on exec."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= _STANDARD_ERROR:
        pass
    os.close(descriptor)
    sys.stderr = sys.stderr or open(_STANDARD_ERROR, "w", closefd=False)  # noqa: SIM115


def release_inherited() -> None:
    """All but standard error. Whoever reads the job's pipes must not wait for us to close them."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            if descriptor < _STANDARD_ERROR:
                os.dup2(nothing, descriptor)
            elif descriptor > _STANDARD_ERROR and os.get_inheritable(descriptor):
                os.close(descriptor)
    os.close(nothing)
