"""Opens a file that the job names, with no more rights than the job has."""

import os
import stat
from typing import BinaryIO

from trainmon.probes.linux import procfs
from trainmon.probes.linux.paths import seen_by


def open_for(pid: int, path: str) -> BinaryIO | None:
    """None unless it is a regular file that the job's user may read. A dead mount blocks."""
    return _opened(pid, seen_by(pid, path))


def open_descriptor(pid: int, number: int) -> BinaryIO | None:
    """The file behind one of the job's descriptors. A pipe or a terminal is never opened."""
    return _opened(pid, f"/proc/{pid}/fd/{number}")


def may_read(pid: int, status: os.stat_result) -> bool:
    """By the owner, the group and the mode. The kernel would let root read more."""
    fields = procfs.fields(f"/proc/{pid}/status") or {}
    if "Uid" not in fields:
        return False
    user = int(fields["Uid"].split()[-1])
    groups = {int(each) for each in (fields["Gid"].split()[-1], *fields.get("Groups", "").split())}
    if user in (0, os.geteuid()):
        return True  # We have no rights that the job lacks, and the kernel knows of ACLs too.
    if user == status.st_uid:
        return bool(status.st_mode & stat.S_IRUSR)
    return bool(status.st_mode & (stat.S_IRGRP if status.st_gid in groups else stat.S_IROTH))


def _opened(pid: int, path: str) -> BinaryIO | None:
    try:
        # O_PATH opens nothing, so that a FIFO or a device does not notice.
        handle = os.open(path, os.O_PATH)
    except (OSError, ValueError):
        return None
    try:
        status = os.fstat(handle)
        if stat.S_ISREG(status.st_mode) and may_read(pid, status):
            return open(f"/proc/self/fd/{handle}", "rb")
    except OSError:
        pass
    finally:
        os.close(handle)
    return None
