"""Follows the files that a job's standard output and error go to, for the live screen alone."""

import contextlib
import os
import re
import threading
import time
from posixpath import basename
from typing import BinaryIO

from trainmon.probes.linux import procfs
from trainmon.probes.linux.job_files import open_descriptor
from trainmon.probes.linux.target import Target
from trainmon.probes.linux.transcript import Transcript
from trainmon.probes.masking.patterns import printable
from trainmon.schema.log import LogText
from trainmon.units import duration, size

MOST_BYTES = 1_000_000  # For one read. A progress bar writes that in a quarter of an hour.
_MOST_NEWLINES = 20_000  # For one read, as each costs time. Nested bars write one an update.
PATIENCE = 3.0  # Seconds, after which a read counts as stuck.
_OVERLAP = 64  # Bytes that are read again, to tell a file that was rewritten from one that grew.
_STREAMS = {1: "Standard output", 2: "Standard error"}
_BOTH = "Output"
_LINE_END = re.compile(rb"[\r\n]")


class JobLog:
    """All that can block is done by a thread of its own, and only on request.

    The files are opened at once, so that they can still be read after the job has died.
    """

    def __init__(self, pid: int) -> None:
        self._target = _target_of(pid)
        self._tails: dict[int, Tail] = {}
        """By descriptor. Both have the same if they go to one file."""
        self._problems = dict.fromkeys(_STREAMS, "could not be opened before the job ended")
        self._texts: tuple[LogText, ...] = ()
        self._wants_text = self._is_closed = False
        self._busy_since: float | None = None
        self._work = threading.Event()
        self._work.set()
        threading.Thread(target=self._serve, name="log", daemon=True).start()

    def follow(self, pid: int) -> None:
        """Goes over to another of the job's processes, such as a rank that was restarted."""
        if not (self._target and self._target.pid == pid):
            self._target = _target_of(pid)
            self._work.set()

    def look(self) -> tuple[LogText, ...]:
        """Returns at once with what the last read gave, and asks for another."""
        self._wants_text = True
        self._work.set()
        since = self._busy_since
        if since is None or (waited := time.monotonic() - since) < PATIENCE:
            return self._texts
        problem = f"The file system has not answered for {duration(waited)}."
        return tuple(each._replace(problem=problem) for each in self._texts or [LogText(_BOTH)])

    def close(self) -> None:
        self._is_closed = True
        self._work.set()

    def _serve(self) -> None:
        while not self._is_closed and self._work.wait():
            self._work.clear()
            self._busy_since = time.monotonic()
            self._open()
            if self._wants_text:
                self._wants_text = False
                self._texts = self._read()
            self._busy_since = None
        for tail in set(self._tails.values()):
            tail.close()

    def _open(self) -> None:
        """A file is kept until another takes its place: a job may pipe its output on to it."""
        if (target := self._target) is None or not target.alive():
            return
        before = set(self._tails.values())
        for number in _STREAMS:
            if tail := self._tail_of(target.pid, number):
                self._tails[number] = tail
            elif target.alive():
                self._problems[number] = _why_not(target.pid, number)
        for tail in before.difference(self._tails.values()):
            tail.close()

    def _tail_of(self, pid: int, number: int) -> "Tail | None":
        link = f"/proc/{pid}/fd/{number}"
        try:
            status = os.stat(link)
            for tail in self._tails.values():
                if os.path.samestat(status, tail.status):
                    return tail
            file = open_descriptor(pid, number)
            return Tail(file, procfs.link(link) or "") if file else None
        except OSError:
            return None

    def _read(self) -> tuple[LogText, ...]:
        output, errors = (self._tails.get(number) or self._problems[number] for number in _STREAMS)
        if output == errors:
            return (_text(_BOTH, output),)
        return _text(_STREAMS[1], output), _text(_STREAMS[2], errors)


class Tail:
    """The end of one file."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self.status = os.fstat(file.fileno())
        self.name = printable(basename(path))
        self.transcript = Transcript()
        self._file = file
        self._offset = 0
        self._last_bytes = b""

    def read(self) -> None:
        """Takes what was added or, if that is too much, its end."""
        descriptor = self._file.fileno()
        end, seen = os.fstat(descriptor).st_size, len(self._last_bytes)
        if (
            end < self._offset
            or os.pread(descriptor, seen, self._offset - seen) != self._last_bytes
        ):
            self.transcript.interrupt("[The file was truncated.]")
            self._offset, self._last_bytes = 0, b""
        start = max(self._offset, end - MOST_BYTES)
        data = os.pread(descriptor, end - start, start)
        oldest, *rest = data.rsplit(b"\n", _MOST_NEWLINES)
        if len(rest) == _MOST_NEWLINES:
            start, data = start + len(oldest), data[len(oldest) :]
        if start > self._offset:
            if cut := _LINE_END.search(data):
                start, data = start + cut.end(), data[cut.end() :]
            self.transcript.interrupt(f"[{size(start - self._offset)} skipped.]")
            self._last_bytes = b""
        self.transcript.add(data)
        self._offset, self._last_bytes = start + len(data), (self._last_bytes + data)[-_OVERLAP:]

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()


def _target_of(pid: int) -> Target | None:
    stat = procfs.stat(pid)
    return stat and Target(pid, stat.started)


def _text(stream: str, source: Tail | str) -> LogText:
    """From a file, or from the reason why there is none."""
    if isinstance(source, str):
        return LogText(stream, problem=f"The job's {stream.lower()} {source}.")
    problem = None
    try:
        source.read()
    except OSError as error:
        problem = f"The file cannot be read: {error.strerror}."
    lines = source.transcript.lines
    if not (lines or problem):
        problem = "The file is empty so far; Python holds its output back unless it is run with -u."
    return LogText(f"{stream}: {source.name}", lines, source.transcript.dropped, problem)


def _why_not(pid: int, number: int) -> str:
    """Why a descriptor may have given no file, judged by its name alone."""
    path = procfs.link(f"/proc/{pid}/fd/{number}")
    if path is None:
        return "is closed, or is not yours to read"
    if path == os.devnull:
        return f"goes to {os.devnull}"
    if path.startswith(("/dev/pts/", "/dev/tty", "/dev/console")):
        return "goes to a terminal, which trainmon never reads: send it to a file to see it here"
    if path.startswith(("pipe:", "socket:")):
        kind = path.partition(":")[0]
        return f"goes to a {kind}, which trainmon never reads: send it to a file to see it here"
    return f"goes to {printable(path)}, which is not a regular file that both it and you may read"
