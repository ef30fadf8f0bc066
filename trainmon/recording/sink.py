"""Appends a recording to a file, on a thread of its own: the disk may be the job's very problem."""

import contextlib
import errno
import os
import stat
import threading
import time
from collections import deque
from pathlib import Path

from trainmon.errors import UserError, cannot_write, reason_of
from trainmon.recording.keeper import Keeper

_MOST_WAITING = 16 << 20
_RETRY_AFTER, _STALLED_AFTER, _CLOSING_PATIENCE = 1.0, 5.0, 5.0
_STANDARD_OUTPUT = 1


def create(path: Path | None) -> int:
    """The descriptor of a new, private file. None stands for standard output."""
    if path is None:
        if os.isatty(_STANDARD_OUTPUT):
            raise UserError("A recording is not for a terminal: give -o FILE, or redirect it.")
        return os.dup(_STANDARD_OUTPUT)
    try:
        if path.is_char_device() or path.is_fifo():
            return os.open(path, os.O_WRONLY)
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError as error:
        raise UserError(f"{path} exists already. Choose another name, or remove it.") from error
    except OSError as error:
        raise UserError(f"{cannot_write(path, error)}.") from error


def check_creatable(path: Path) -> None:
    """Raises now what `create` would after a long wait, and leaves no file."""
    if not (os.path.exists(path) and (path.is_char_device() or path.is_fifo())):
        os.close(create(path))
        path.unlink()


class FileSink:
    """What cannot be written waits in memory, and is written when the disk allows."""

    def __init__(self, descriptor: int, name: str, created_at: Path | None = None) -> None:
        """`created_at` is the real path of a file that may have been removed since."""
        self.name = name
        self.reader_gone = False
        self._descriptor = descriptor
        is_regular = stat.S_ISREG(os.fstat(descriptor).st_mode)
        self._keeper = Keeper(descriptor, name, created_at) if is_regular else None
        self._waiting: deque[tuple[memoryview, bool]] = deque()
        self._waiting_bytes = 0
        self._changed = threading.Condition()
        self._dropping = self._dropped = self._abandoned = self._lacks_a_beginning = False
        self._failure: str | None = None
        self._writing_since: float | None = None
        threading.Thread(target=self._serve, name="recording", daemon=True).start()

    @property
    def path(self) -> Path | None:
        """Where the file is now. A pipe or a device has none."""
        return self._keeper.path if self._keeper else None

    @property
    def displaced(self) -> str | None:
        """Why the recording is not where it was asked for."""
        return self._keeper.news if self._keeper else None

    @property
    def problem(self) -> str | None:
        since = self._writing_since
        stalled = since is not None and time.monotonic() - since > _STALLED_AFTER
        if not (reason := "it does not answer" if stalled else self._failure):
            return self.displaced
        fate = "New readings are lost" if self._dropping else "Readings wait in memory"
        return f"Cannot write {self.name}: {reason}. {fate} until that passes."

    def append(self, member: bytes, begins_segment: bool) -> None:
        with self._changed:
            # A member is of no use without those before it in its segment.
            full = self._waiting_bytes > _MOST_WAITING
            self._dropping = full or (self._dropping and not begins_segment)
            self._dropped |= self._dropping
            if not self._dropping:
                self._waiting.append((memoryview(member), begins_segment))
                self._waiting_bytes += len(member)
                self._changed.notify_all()

    def close(self) -> str | None:
        """Why the recording is incomplete or elsewhere, if it is."""
        incomplete = self._finish()
        return " ".join(filter(None, (self.displaced, incomplete))) or None

    def _finish(self) -> str | None:
        with self._changed:
            if self._keeper:  # It looks at the file once more, on the thread that may hang.
                self._waiting.append((memoryview(b""), False))
                self._changed.notify_all()
            patience = 2 * _RETRY_AFTER if self._failure else _CLOSING_PATIENCE
            if self._changed.wait_for(lambda: not self._waiting, patience):
                try:
                    os.close(self._descriptor)
                except OSError as error:  # NFS may report a full disk only now.
                    return f"{self.name} may be incomplete: {reason_of(error)}."
                gap = f"{self.name} has a gap, from when it could not be written."
                return gap if self._dropped else None
        if self.reader_gone:
            return None
        return f"{self.name} lacks its last part: {self._failure or 'it does not answer'}."

    def abandon(self) -> None:
        """Drops what still waits, so that the file can be given to another recording."""
        with self._changed:
            self._abandoned = True
            self._changed.wait_for(lambda: not self._waiting)
        with contextlib.suppress(OSError):
            os.close(self._descriptor)

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                rest, begins_segment = self._waiting[0]
            written = len(rest) if self._abandoned else self._write(rest, begins_segment)
            with self._changed:
                self._waiting_bytes -= written
                self._waiting[0] = rest[written:], False
                if written == len(rest):
                    self._waiting.popleft()
                self._changed.notify_all()
            if rest and not written:
                time.sleep(_RETRY_AFTER)

    def _write(self, data: memoryview, begins_segment: bool) -> int:
        self._writing_since = time.monotonic()
        try:
            if self._keeper and self._keeper.check():
                self._lacks_a_beginning = True
            self._lacks_a_beginning &= not begins_segment
            if self._lacks_a_beginning or not data:
                return len(data)
            # Against a crash of the host. A sync can hold up the job's writes, so it is rare.
            if begins_segment and self._keeper:
                with contextlib.suppress(OSError):
                    os.fdatasync(self._descriptor)
            written = os.write(self._descriptor, data)
            if self._keeper:
                self._keeper.wrote()
        except OSError as error:
            self._failure, self.reader_gone = reason_of(error), error.errno == errno.EPIPE
            return 0
        finally:
            self._writing_since = None
        self._failure = None
        return written
