"""Readers for single files under /proc. Each gives None where the file is gone or refused."""

import os
from collections.abc import Collection, Iterator
from typing import NamedTuple

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_PAGE_SIZE = os.sysconf("SC_PAGE_SIZE")
_EXITING = 0x4  # PF_EXITING, which the kernel sets before it takes anything from a process.


class Stat(NamedTuple):
    name: str
    state: str
    parent: int
    user_time: float
    system_time: float
    reaped_time: float
    started: float
    memory: int
    last_core: int | None
    wait_status: int | None
    image: tuple[int, ...] | None
    """Where its code and stack lie, which only an exec changes. None where they are hidden."""
    exiting: bool = False

    @property
    def dead(self) -> bool:
        """Freeing its memory can take seconds, in which its other files read empty or cut off."""
        return self.exiting or self.state in "ZX"


def read(path: str) -> str | None:
    try:
        descriptor = os.open(path, os.O_RDONLY)  # `open` takes twice the system calls.
        try:
            return os.fsdecode(b"".join(iter(lambda: os.read(descriptor, 1 << 15), b"")))
        finally:
            os.close(descriptor)
    except OSError:
        return None


def link(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def numbered(folder: str) -> list[int] | None:
    """The PIDs, thread ids or descriptors that a folder lists."""
    try:
        return [int(name) for name in os.listdir(folder) if name.isdigit()]
    except OSError:
        return None


def thread_count(pid: int) -> int:
    """0 once it is gone. It costs less than listing them."""
    try:
        return os.stat(f"/proc/{pid}/task").st_nlink - 2
    except OSError:
        return 0


def fields(path: str) -> dict[str, str] | None:
    """A file of `name: value` or `name value` lines."""
    text = read(path)
    if text is None:
        return None
    pairs = (line.split(None, 1) for line in text.split("\n"))
    return {pair[0].rstrip(":"): pair[1] for pair in pairs if len(pair) == 2}


def counters(path: str) -> dict[str, int]:
    """Those of its `fields` that are whole numbers."""
    return {name: int(text) for name, text in (fields(path) or {}).items() if text.isdecimal()}


def stat(pid: int) -> Stat | None:
    text = read(f"/proc/{pid}/stat")
    if not text:
        return None
    # The name may hold spaces and parentheses of its own.
    head, _, tail = text.rpartition(")")
    values = tail.split()
    return Stat(
        name=head.partition("(")[2],
        state=values[0],
        parent=int(values[1]),
        user_time=int(values[11]) / _TICKS_PER_SECOND,
        system_time=int(values[12]) / _TICKS_PER_SECOND,
        reaped_time=(int(values[13]) + int(values[14])) / _TICKS_PER_SECOND,
        started=int(values[19]) / _TICKS_PER_SECOND,
        memory=int(values[21]) * _PAGE_SIZE,
        last_core=int(values[36]) if len(values) > 36 else None,
        wait_status=int(values[49]) if len(values) > 49 else None,
        image=tuple(map(int, values[23:26])) if values[25:26] not in ([], ["0"]) else None,
        exiting=bool(int(values[6]) & _EXITING),
    )


def is_ours(pid: int) -> bool | None:
    owner = (fields(f"/proc/{pid}/status") or {}).get("Uid", "").split()[:1]
    return owner == [str(os.geteuid())] if owner else None


def private_memory(pid: int) -> int | None:
    columns = (read(f"/proc/{pid}/statm") or "").split()
    return (int(columns[1]) - int(columns[2])) * _PAGE_SIZE if len(columns) > 2 else None


def arguments(pid: int) -> list[str]:
    return (read(f"/proc/{pid}/cmdline") or "").rstrip("\0").split("\0")


def environment(pid: int, names: Collection[str]) -> dict[str, str] | None:
    """Only the named variables, as they were at exec. The rest may hold secrets."""
    text = read(f"/proc/{pid}/environ")
    if text is None:
        return None
    pairs = (entry.partition("=") for entry in text.split("\0"))
    return {name: value for name, _, value in pairs if name in names}


def mapped_files(pid: int) -> list[tuple[str, int]] | None:
    """The path and length of each file mapping."""
    text = read(f"/proc/{pid}/maps")
    return list(_file_mappings(text)) if text else None  # Only a dying process maps nothing.


def _file_mappings(maps: str) -> Iterator[tuple[str, int]]:
    for line in maps.split("\n"):
        columns = line.split(None, 5)
        if len(columns) == 6 and columns[5].startswith("/"):
            start, _, end = columns[0].partition("-")
            yield columns[5], int(end, 16) - int(start, 16)


def peek(pid: int, address: int, length: int) -> bytes | None:
    """Copies the target's memory. As with py-spy's reads, the target keeps running."""
    try:
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), length, address)
    except (OSError, OverflowError):
        return None


def may_read_memory(pid: int) -> bool:
    try:
        os.close(os.open(f"/proc/{pid}/mem", os.O_RDONLY))
    except PermissionError:
        return False
    except OSError:
        pass
    return True
