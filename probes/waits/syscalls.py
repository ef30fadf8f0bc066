"""The system call that a thread sleeps in, and the file or socket that the call names."""

import os
import platform
import sys
import time
from posixpath import join, normpath
from typing import Literal, NamedTuple

from trainmon.probes.linux import procfs

Group = Literal[
    "read",
    "write",
    "path",
    "path_at",
    "poll",
    "select",
    "sleep",
    "clock_sleep",
    "flock",
    "fcntl",
    "futex",
    "wait",
]

_NUMBERS: dict[str, dict[Group, tuple[int, ...]]] = {
    "x86_64": {
        "read": (0, 3, 5, 8, 17, 19, 42, 43, 45, 47, 187, 217, 221, 288, 295, 327),
        "write": (1, 18, 20, 44, 46, 74, 75),
        "path": (2, 4, 6, 21, 89),
        "path_at": (257, 262, 267, 269, 332, 437, 439),
        "poll": (7, 271),
        "select": (23, 270),
        "sleep": (35,),
        "clock_sleep": (230,),
        "flock": (73,),
        "fcntl": (72,),
        "futex": (202,),
        "wait": (61, 247),
    },
    "aarch64": {
        "read": (57, 61, 62, 63, 65, 67, 69, 80, 202, 203, 207, 212, 213, 223, 242, 286),
        "write": (64, 66, 68, 82, 83, 206, 211),
        "path_at": (48, 56, 78, 79, 291, 437, 439),
        "poll": (73,),
        "select": (72,),
        "sleep": (101,),
        "clock_sleep": (115,),
        "flock": (32,),
        "fcntl": (25,),
        "futex": (98,),
        "wait": (95, 260),
    },
}
_GROUPS = {
    number: group
    for group, numbers in _NUMBERS.get(platform.machine(), {}).items()
    for number in numbers
}
_AT_FDCWD = 0xFFFFFF9C
_AWAIT_A_LOCK = (7, 38)  # F_SETLKW and F_OFD_SETLKW
_POLLOUT, _UNTIL_A_TIME = 4, 1


class SystemCall(NamedTuple):
    action: Literal["run", "fault", "read", "write", "sleep", "lock", "file_lock", "wait", "other"]
    descriptor: int | None = None
    path: str | None = None
    """Of the descriptor, as /proc shows it, or what the call was given."""
    timer: float | None = None
    """The seconds that a sleep may still last."""


def current_call(pid: int) -> SystemCall | None:
    """None where we may not look, or do not know this machine's calls."""
    columns = (procfs.read(f"/proc/{pid}/syscall") or "").split()
    if not columns or not _GROUPS:
        return None
    if columns[0] in ("running", "-1"):
        return SystemCall("run" if columns[0] == "running" else "fault")
    first, second = int(columns[1], 16), int(columns[2], 16)

    def target(descriptor: int) -> tuple[int, str | None]:
        return descriptor, procfs.link(f"/proc/{pid}/fd/{descriptor}")

    match group := _GROUPS.get(int(columns[0])):
        case "read" | "write":
            return SystemCall(group, *target(first))
        case "path":
            return SystemCall("read", path=_path(pid, _AT_FDCWD, first))
        case "path_at":
            return SystemCall("read", path=_path(pid, first & 0xFFFFFFFF, second))
        case "poll" if second == 1 and (entry := procfs.peek(pid, first, 6)):
            # A Python socket with a timeout waits in poll, not in recv.
            writing = int.from_bytes(entry[4:], sys.byteorder) & _POLLOUT
            descriptor = int.from_bytes(entry[:4], sys.byteorder)
            return SystemCall("write" if writing else "read", *target(descriptor))
        case "sleep":
            return SystemCall("sleep", timer=_timer(pid, first))
        case "clock_sleep":
            clock = first if second & _UNTIL_A_TIME else None
            return SystemCall("sleep", timer=_timer(pid, int(columns[3], 16), clock))
        case "select" if first == 0:  # time.sleep before Python 3.11
            return SystemCall("sleep", timer=_timer(pid, int(columns[5], 16)))
        case "flock" | "fcntl" if group == "flock" or second in _AWAIT_A_LOCK:
            return SystemCall("file_lock", *target(first))
        case "futex":
            return SystemCall("lock")
        case "wait":
            return SystemCall("wait")
    return SystemCall("other")


def _timer(pid: int, address: int, clock: int | None = None) -> float | None:
    """Whole seconds. With a `clock`, the call was given the time at which to wake."""
    data = procfs.peek(pid, address, 8)
    if not data or clock not in (None, time.CLOCK_MONOTONIC, time.CLOCK_REALTIME):
        return None
    seconds = int.from_bytes(data, sys.byteorder, signed=True)
    return seconds if clock is None else max(0, round(seconds - time.clock_gettime(clock)))


def _path(pid: int, folder_descriptor: int, address: int) -> str | None:
    name = os.fsdecode((procfs.peek(pid, address, 1024) or b"").partition(b"\0")[0])
    base = "cwd" if folder_descriptor == _AT_FDCWD else f"fd/{folder_descriptor}"
    folder = procfs.link(f"/proc/{pid}/{base}")
    if not name:
        return None if base == "cwd" else folder
    # If the call has returned meanwhile, that memory may hold anything.
    still_passing = hex(address) in (procfs.read(f"/proc/{pid}/syscall") or "").split()[1:3]
    return normpath(join(folder or "", name)) if still_passing else None
