"""Reads what a process said just before it ended: in its standard error, or to `run`'s recorder."""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable
from typing import BinaryIO

from msgspec.structs import replace

from trainmon.probes.clock import now
from trainmon.probes.guard import Guarded, Unavailable
from trainmon.probes.linux import procfs
from trainmon.probes.linux.job_files import open_descriptor
from trainmon.probes.linux.target import Target
from trainmon.probes.linux.tracebacks import read_output
from trainmon.probes.ranks.supervised import recorder_of
from trainmon.schema.tick import Cause, Traceback

_INBOX = "trainmon-exceptions"
"""The file in the recorder's memory that `admit/sitecustomize.py` writes to."""
_STANDARD_ERROR = 2
_NEAR_THE_END = 60.0
"""Seconds. After its traceback, a job may still join its workers and upload its logs."""
_TAIL = 256 << 10  # Bytes, which hold the tracebacks of some dozens of ranks.
_MOST_TRACEBACKS = 4  # Workers and exit handlers may print theirs after the one that counts.
_PATIENCE = 0.5  # Seconds. A watching host waits only 3 s for a node's last tick.
_Words = tuple[tuple[Traceback, ...], Cause | None, str | None]
"""The last three fields of an Exit."""
_NOTHING: _Words = (), None, None


def open_inbox() -> None:
    """For the life of this process. Without it, only standard error is read."""
    with contextlib.suppress(OSError, AttributeError):
        os.memfd_create(_INBOX)


class LastWords:
    """Only `/proc` is read on the caller's thread, since the log may lie on a dead mount."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._recorder = recorder_of(target.pid)
        self._log: _Log | None = None

    def watch(self) -> None:
        """Once a tick. The job may turn its standard error to another file at any time."""
        name = procfs.link(f"/proc/{self._target.pid}/fd/{_STANDARD_ERROR}")
        if name is None:
            return
        name = name.removesuffix(" (deleted)")
        if self._log is None or self._log.name != name:
            self.close()
            self._log = _Log(self._target, name) if name.startswith("/") else None
        if self._log:
            self._log.mark()

    def read(self, rank: int | None) -> _Words:
        tracebacks, logged, slurm_state = self._log.last_words(rank) if self._log else _NOTHING
        if posted := self._posted():
            # Only the log keeps the order in which the ranks failed.
            tracebacks = (replace(posted, follows=any(each.follows for each in tracebacks)),)
        return tracebacks, logged, slurm_state

    def close(self) -> None:
        if self._log:
            self._log.close()
            self._log = None

    def _posted(self) -> Traceback | None:
        inbox = _inbox_of(self._recorder or os.getpid())
        if inbox is None:
            return None
        with inbox:
            entries = _tail(inbox, 0)[1].split(b"\0")
        own = [each for each in entries if each.startswith(b"%d\n" % self._target.pid)]
        # Its message may quote further tracebacks.
        found = read_output(own[-1], None).tracebacks if own else []
        return replace(found[0][1], uncaught=True) if found else None


class _Log:
    """A standard error that is held open, with how far the job had written at each recent tick."""

    def __init__(self, target: Target, name: str) -> None:
        self.name, self._target = name, target
        self._file: BinaryIO | None = None
        self._older = 0
        """Its size when it was opened. An appended log holds the tracebacks of earlier runs."""
        self._marks: deque[tuple[float, int]] = deque()
        self._opening = _in_the_background(self._open)

    def mark(self) -> None:
        place = procfs.counters(f"/proc/{self._target.pid}/fdinfo/{_STANDARD_ERROR}").get("pos")
        if place is not None:
            self._marks.append((now(), place))
        while len(self._marks) > 1 and now() - self._marks[1][0] > _NEAR_THE_END:
            self._marks.popleft()

    def last_words(self, rank: int | None) -> _Words:
        guard: Guarded[_Words] = Guarded("the job's standard error")
        guard.ask(lambda: self._read(rank))
        guard.close()
        try:
            return guard.answer(now() + _PATIENCE)
        except Unavailable:
            return _NOTHING

    def close(self) -> None:
        _in_the_background(self._close)

    def _open(self) -> None:
        file = open_descriptor(self._target.pid, _STANDARD_ERROR)
        with contextlib.suppress(OSError):
            self._older = os.fstat(file.fileno()).st_size if file else 0
        self._file = file

    def _close(self) -> None:
        self._opening.join()
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()

    def _read(self, rank: int | None) -> _Words:
        self._opening.join()
        if self._file is None:
            return _NOTHING
        marks = list(self._marks)
        start, data = _tail(self._file, max(self._older, marks[0][1] if marks else 0))
        found, logged, slurm_state = read_output(data, rank)
        timed = (
            replace(each, printed_by=next((at for at, to in marks if to >= start + end), None))
            for end, each in found[-_MOST_TRACEBACKS:]
        )
        return tuple(timed), logged, slurm_state


def _tail(file: BinaryIO, since: int) -> tuple[int, bytes]:
    """With its offset. A file that has become shorter than `since` was emptied meanwhile."""
    size = os.fstat(file.fileno()).st_size
    start = max(since if since <= size else 0, size - _TAIL)
    return start, os.pread(file.fileno(), _TAIL, start)


def _inbox_of(recorder: int) -> BinaryIO | None:
    folder = f"/proc/{recorder}/fd"
    for number in procfs.numbered(folder) or ():
        if (procfs.link(f"{folder}/{number}") or "").startswith(f"/memfd:{_INBOX}"):
            return open_descriptor(recorder, number)
    return None


def _in_the_background(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="the job's standard error", daemon=True)
    thread.start()
    return thread
