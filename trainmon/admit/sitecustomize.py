"""Lets one trainmon process, and no other, read this process's stacks.

Yama scope 1, Ubuntu's default, refuses py-spy because it is not the job's ancestor. The admission
is not inherited, so each forked or spawned child repeats it. Without Yama it changes nothing.
This runs in the job, on any Python, and must never fail it.
"""

import os
import sys

_PR_SET_PTRACER = 0x59616D61


def _admit():  # type: () -> None
    try:
        import ctypes

        pid, started = os.environ["TRAINMON_ADMIT"].split(":")
        # If that trainmon has ended, its PID may be a stranger's by now.
        with open(os.path.join("/proc", pid, "stat"), "rb") as stat:
            if stat.read().rpartition(b")")[2].split()[19] == started.encode():
                arguments = map(ctypes.c_ulong, (int(pid), 0, 0, 0))
                ctypes.CDLL(None).prctl(_PR_SET_PTRACER, *arguments)
    except Exception:
        pass


def _run_the_one_that_this_hides():  # type: () -> None
    here, ours = os.path.dirname(__file__), sys.modules.pop("sitecustomize")
    sys.path[:] = [folder for folder in sys.path if folder != here]
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


_admit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_admit)
if __name__ == "sitecustomize":
    _run_the_one_that_this_hides()
