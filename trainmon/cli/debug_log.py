"""`--debug-log`: the failures that trainmon carries on after, with their tracebacks.

Modules log at the DEBUG level only, which `logging` drops while there is no such file.
"""

import contextlib
import fcntl
import logging
import os
import platform
import traceback
from pathlib import Path

from trainmon import __version__
from trainmon.errors import UserError, cannot_write, reason_of

_ABOVE_STANDARD_STREAMS = 3
_MOST_ENTRIES = 1000
_log = logging.getLogger("trainmon")


class _Entries(logging.Handler):
    """Each distinct entry once: a probe may fail every second for a week."""

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        entry = f"{record.name}: {record.getMessage()}\n{_traceback(error)}"
        if entry not in self._seen and len(self._seen) < _MOST_ENTRIES:
            self._seen.add(entry)
            line = f"{logging.Formatter().formatTime(record)} {entry}"
            with contextlib.suppress(OSError):  # A complaint would land on the screen.
                os.write(self._descriptor, line.encode(errors="backslashreplace"))


def start(path: Path, command: str | None) -> None:
    try:
        opened = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
    except FileExistsError as error:
        raise UserError(f"{path} exists already. Choose another name, or remove it.") from error
    except OSError as error:
        raise UserError(f"{cannot_write(path, error)}.") from error
    # It must not take the place of a standard stream that is closed.
    descriptor = fcntl.fcntl(opened, fcntl.F_DUPFD_CLOEXEC, _ABOVE_STANDARD_STREAMS)
    os.close(opened)
    _log.addHandler(_Entries(descriptor))
    _log.setLevel(logging.DEBUG)
    _log.propagate = False
    versions = __version__, command, platform.python_version(), platform.release()
    _log.debug("trainmon %s %s, on Python %s and Linux %s", *versions)


def _traceback(error: BaseException | None) -> str:
    """Without the exceptions' messages, which may quote the job's source or environment."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return "".join(
        "Traceback (most recent call last):\n"
        + "".join(traceback.format_tb(each.__traceback__))
        + type(each).__name__
        + (f": {reason_of(each)}\n" if isinstance(each, OSError) else "\n")
        for each in reversed(chain)
    )
