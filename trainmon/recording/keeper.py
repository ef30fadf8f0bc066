"""Keeps a recording whose file is removed, moved or overwritten while it is being written."""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from pathlib import Path

from trainmon.errors import reason_of

_GONE_ON_CLOSING = (".nfs", ".fuse_hidden")
"""NFS and FUSE give such a name to a file that is removed while it is open."""


def create_elsewhere() -> tuple[int, Path]:
    """Not in the folder that was cleared: a new file there could fail the job's next rmdir."""
    prefix = f"trainmon-{time.strftime('%Y%m%d-%H%M%S')}-"
    try:
        descriptor, name = tempfile.mkstemp(".tmon", prefix, Path.home())
    except (OSError, RuntimeError):
        descriptor, name = tempfile.mkstemp(".tmon", prefix)
    return descriptor, Path(name)


class Keeper:
    """For a regular file. After a rescue, the same descriptor leads to the new file."""

    def __init__(self, descriptor: int, name: str, created_at: Path | None = None) -> None:
        self._descriptor, self._name = descriptor, name
        self._link = f"/proc/self/fd/{descriptor}"
        self._wanted = self.path = created_at or self._whereabouts()
        """None for a file that never had a name, which its owner reads through a descriptor."""
        self._size = 0
        self._fate: str | None = None
        self._failure: str | None = None

    @property
    def news(self) -> str | None:
        """Why the recording is not where it was asked for."""
        if self._failure:
            return f"{self._name} was removed, and could not be saved elsewhere: {self._failure}."
        if self._fate:
            return f"{self._name} {self._fate} is in {self.path}."
        if self.path != self._wanted:
            return f"{self._name} was moved, so the recording is in {self.path}."
        return None

    def check(self) -> bool:
        """Before each write. Returns whether what was written until now has been lost."""
        if self.path is None:
            return False
        try:
            size = os.fstat(self._descriptor).st_size
            if overwritten := size < self._size or self._has_foreign_bytes(size):
                self._move_out(with_content=False)
                self._fate = "was overwritten, so only the rest of the recording"
            elif path := self._whereabouts():
                self.path = path
            else:
                self._move_out(with_content=True)
                self._fate = self._fate or "was removed, so the recording"
        except OSError as error:
            self._failure = reason_of(error)
            return False
        self._size, self._failure = 0 if overwritten else size, None
        return overwritten

    def wrote(self) -> None:
        """The size is asked for, since some mounts show none until the file is closed."""
        with contextlib.suppress(OSError):
            self._size = os.fstat(self._descriptor).st_size

    def _has_foreign_bytes(self, size: int) -> bool:
        if fcntl.fcntl(self._descriptor, fcntl.F_GETFL) & os.O_APPEND:
            return False  # After `>>`, the file may begin with anything.
        return size > os.lseek(self._descriptor, 0, os.SEEK_CUR)

    def _whereabouts(self) -> Path | None:
        path = Path(os.readlink(self._link))
        if path.name.startswith(_GONE_ON_CLOSING):
            return None
        if not path.name.endswith(" (deleted)"):
            return path
        # A network mount also says that of a name that it has merely looked up again.
        path = Path(str(path).removesuffix(" (deleted)"))
        with contextlib.suppress(OSError):
            if path.samefile(self._link):
                return path
        return None

    def _move_out(self, with_content: bool) -> None:
        descriptor, path = create_elsewhere()
        try:
            if with_content:
                with open(self._link, "rb") as old, open(descriptor, "wb", closefd=False) as new:
                    shutil.copyfileobj(old, new)
            os.dup2(descriptor, self._descriptor, inheritable=False)
        except OSError:
            path.unlink()
            raise
        finally:
            os.close(descriptor)
        self.path = path
