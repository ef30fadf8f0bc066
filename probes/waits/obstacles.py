"""Names what a thread that no longer runs is waiting on: the descriptor, its peer, its holder."""

import ipaddress
import sys

from trainmon.probes.linux import procfs
from trainmon.probes.linux.tree import ProcessTree
from trainmon.probes.masking.patterns import mask_text
from trainmon.probes.waits.syscalls import SystemCall
from trainmon.schema.tick import Obstacle

_STREAMS = {0: "standard input", 1: "standard output", 2: "standard error"}
_LISTENING = "0A"


def obstacle_of(pid: int, call: SystemCall) -> Obstacle | None:
    if call.timer is not None:
        return Obstacle("a timer", seconds_left=call.timer)
    if call.path is None:
        return None
    name = call.path
    if name.startswith("socket:"):
        name = _connection(pid, name.removeprefix("socket:[").removesuffix("]")) or name
    if call.descriptor is not None:
        name += f" ({_STREAMS.get(call.descriptor, f'descriptor {call.descriptor}')})"
    holder = _lock_holder(pid, call.descriptor) if call.action == "file_lock" else None
    cpu_time = None if holder is None or holder == pid else _cpu_time_beneath(holder)
    return Obstacle(mask_text(name), call.action == "write", holder, cpu_time)


def _connection(pid: int, inode: str) -> str | None:
    for table in ("tcp", "tcp6"):
        for row in (procfs.read(f"/proc/{pid}/net/{table}") or "").splitlines():
            columns = row.split()
            if columns[9:10] == [inode]:
                return _address(columns[1 if columns[3] == _LISTENING else 2])
    return None


def _address(text: str) -> str:
    """The kernel prints each 32 bits of an address as a number in the host's byte order."""
    host, _, port = text.partition(":")
    words = (int(host[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(host), 8))
    address = ipaddress.ip_address(b"".join(words))
    return f"{address if address.version == 4 else f'[{address}]'}:{int(port, 16)}"


def _lock_holder(pid: int, descriptor: int | None) -> int | None:
    """From fdinfo, since a stat of the file could hang on the very mount that holds the job."""
    inode = (procfs.fields(f"/proc/{pid}/fdinfo/{descriptor}") or {}).get("ino")
    for row in (procfs.read("/proc/locks") or "").splitlines():
        # A waiter's row has an arrow, and so one more column.
        match row.split():
            case [_, _, _, _, holder, file, _, _] if file.endswith(f":{inode}"):
                return int(holder) if int(holder) > 0 else None
    return None


def _cpu_time_beneath(pid: int) -> float | None:
    """A build holds its lock in one process and works in others."""
    stats = [procfs.stat(each) for each in (pid, *ProcessTree().descendants(pid))]
    if stats[0] is None:
        return None
    return sum(each.user_time + each.system_time + each.reaped_time for each in stats if each)
