"""Lets the process that started a demo job, and only that one, read the job's stacks.

Yama scope 1, Ubuntu's default, refuses py-spy because it is the job's sibling. The admission
is not inherited, so each forked or spawned worker must repeat it. Without Yama it is a no-op.
"""

import ctypes
import os

_PR_SET_PTRACER = 0x59616D61


def _admit() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PTRACER, int(os.environ["TRAINMON_DEMO_PID"]), 0, 0, 0)


if "TRAINMON_DEMO_PID" in os.environ:
    _admit()
    os.register_at_fork(after_in_child=_admit)
