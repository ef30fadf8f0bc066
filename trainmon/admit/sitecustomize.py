"""Lets one trainmon process, and no other, read this process's stacks and learn what ended it.

Yama scope 1, Ubuntu's default, refuses py-spy because it is not the job's ancestor. The admission
is not inherited, so each forked or spawned child repeats it. Without Yama it changes nothing.
This runs in the job, on any Python, and must never fail it.
"""

import atexit
import os
import sys

_PR_SET_PTRACER = 0x59616D61
_INBOX = "/memfd:trainmon-exceptions"
_FULL_INBOX = 1 << 20  # Bytes. A job's helpers may fail for weeks.
_LONGEST_MESSAGE = 16000  # Enough for the traceback of a worker, which torch puts in it.
_MOST_FRAMES, _MOST_CAUSES = 200, 4  # A recursion has thousands, and causes can form a circle.
_TOO_MANY_OPEN_FILES = 24


def _recorder():  # type: () -> str | None
    pid, started = os.environ["TRAINMON_ADMIT"].split(":")
    # If that trainmon has ended, its PID may be a stranger's by now.
    with open(os.path.join("/proc", pid, "stat"), "rb") as stat:
        return pid if stat.read().rpartition(b")")[2].split()[19] == started.encode() else None


def _admit():  # type: () -> None
    try:
        import ctypes

        pid = _recorder()
        if pid:
            arguments = map(ctypes.c_ulong, (int(pid), 0, 0, 0))
            ctypes.CDLL(None).prctl(_PR_SET_PTRACER, *arguments)
    except Exception:
        pass


def _report_the_exception():  # type: () -> None
    """Python keeps an uncaught one in `sys`, so the job's `excepthook` is left alone."""
    try:
        error = getattr(sys, "last_value", None)
        top = error.__traceback__ if error is not None else None
        # A prompt, a test runner or an extension also leaves there those that it outlives.
        if error is not None and top and not top.tb_frame.f_back and not hasattr(sys, "ps1"):
            _free_a_descriptor()
            _post(_described(error))
    except BaseException:
        pass


def _free_a_descriptor():  # type: () -> None
    """Only if the job has used them all up. It is exiting, and reads no more input."""
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        if error.errno == _TOO_MANY_OPEN_FILES:
            os.close(0)


def _described(error, causes=_MOST_CAUSES):  # type: (BaseException, int) -> str
    """As Python prints it, but without importing anything or calling the job's `__str__`."""
    frames, at = [], error.__traceback__
    while at:
        code = at.tb_frame.f_code
        place = ['  File "', code.co_filename, '", line ', str(at.tb_lineno), ", in ", code.co_name]
        frames.append("".join(place))
        at = at.tb_next
    words = " ".join(each for each in error.args if isinstance(each, str))
    last = type(error).__name__ + ": " + words[-_LONGEST_MESSAGE:]
    frames = frames[:1] + frames[1:][-_MOST_FRAMES:]
    text = "Traceback (most recent call last):\n" + "\n".join(frames) + "\n" + last
    cause = error.__cause__ if error.__suppress_context__ else error.__context__
    if cause is None or not causes:
        return text
    link = "\n\nDuring handling of the above exception, another exception occurred:\n\n"
    return _described(cause, causes - 1) + link + text


def _post(text):  # type: (str) -> None
    """Into the recorder's memory, which only its own user can open."""
    pid = _recorder()
    folder = os.path.join("/proc", pid or "", "fd")
    for name in os.listdir(folder) if pid else ():
        path = os.path.join(folder, name)
        try:
            is_the_inbox = os.readlink(path).startswith(_INBOX)
        except OSError:
            continue
        if is_the_inbox:
            entry = "\0" + str(os.getpid()) + "\n" + text.replace("\0", "") + "\n"
            with open(path, "ab" if os.path.getsize(path) < _FULL_INBOX else "wb", 0) as inbox:
                inbox.write(entry.encode("utf-8", "replace"))
            return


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
atexit.register(_report_the_exception)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_admit)
if __name__ == "sitecustomize":
    _run_the_one_that_this_hides()
