"""Finds the CPython interpreter in a process, and its threads."""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import replace

from trainmon.probes.cpython.layouts import LAYOUTS, Layout
from trainmon.probes.cpython.memory import Memory, Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.linux import procfs

_BINARY = re.compile(r"/(?:lib)?python[^/]*$")
_VERSION = re.compile(r"python3\.(\d+)(?:\.so[^/]*)?(?: \(deleted\))?$")
_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_LOADED_SEGMENT, _DYNAMIC_SYMBOLS = 1, 11
_LARGEST_TABLE = 1 << 24
_MOST_THREADS = 1 << 15


class Interpreter:
    def __init__(self, memory: Memory, layout: Layout, runtime: int) -> None:
        self.objects = Objects(memory, layout)
        self._runtime, self._main = runtime, runtime + layout.runtime_interpreters + 8

    def threads(self) -> list[int]:
        """The address of each thread's state, oldest first."""
        memory = self.objects.memory
        interpreter = memory.word(self._main)
        found: list[int] = []
        thread = memory.word(interpreter + self.objects.layout.interpreter_threads)
        while thread:
            found.append(thread)
            thread, owner = memory.words(thread + 8, 2)
            if owner != interpreter or len(found) > _MOST_THREADS:
                raise Unreadable
        return found[::-1]

    def thread_id(self, thread: int) -> int:
        """As py-spy gives it."""
        memory = self.objects.memory
        if memory.word(thread + 16) != memory.word(self._main):
            raise Unreadable
        return memory.word(thread + self.objects.layout.thread_id)

    def gil(self) -> tuple[int, bool]:
        """The thread that took the GIL last, and whether it still holds it."""
        memory, layout = self.objects.memory, self.objects.layout
        if layout.gil_per_interpreter:
            address = memory.word(memory.word(self._main) + layout.gil)
        else:
            address = self._runtime + layout.gil
        holder, locked = struct.unpack("<qi", memory.read(address + 8, 12))
        if locked not in (0, 1):
            raise Unreadable
        return holder, bool(locked)

    def is_collecting(self) -> bool:
        """Whether the garbage collector runs, on any thread."""
        memory, layout = self.objects.memory, self.objects.layout
        owner = memory.word(self._main) if layout.collector_per_interpreter else self._runtime
        (flag,) = struct.unpack("<i", memory.read(owner + layout.collecting, 4))
        if flag not in (0, 1):
            raise Unreadable
        return bool(flag)


def find_interpreter(pid: int) -> Interpreter | None:
    """None for a version or a build, such as the free-threaded one, whose layout we lack."""
    for path, opened_as, start in _binaries(pid):
        try:
            symbols = exported_symbols(opened_as, start, (b"_PyRuntime", b"Py_Version"))
            if runtime := symbols.get(b"_PyRuntime"):
                memory = Memory(pid)
                layout = _layout(memory, path, runtime, symbols.get(b"Py_Version"))
                if layout and (found := Interpreter(memory, layout, runtime)).threads():
                    return found
        except (OSError, OverflowError, ValueError, IndexError, struct.error, Unreadable):
            continue
    return None


def _layout(memory: Memory, path: str, runtime: int, version: int | None) -> Layout | None:
    if version is None:  # It came with 3.11.
        named = _VERSION.search(path)
        return LAYOUTS.get(int(named[1])) if named else None
    layout = LAYOUTS.get(memory.word(version) >> 16 & 0xFF)
    if layout is None or not layout.debug_offsets:
        return layout
    offsets = memory.words(runtime, max(layout.debug_collecting) + 1)  # _Py_DebugOffsets
    free_threaded, interpreters, threads = offsets[2], offsets[5], offsets[9]
    if free_threaded:
        return None
    collecting = sum(offsets[index] for index in layout.debug_collecting)
    return replace(
        layout,
        runtime_interpreters=interpreters,
        interpreter_threads=threads,
        collecting=collecting,
    )


def _binaries(pid: int) -> Iterator[tuple[str, str, int]]:
    """The executable and any libpython: its path, a path that opens it, and where it starts."""
    executable, seen = procfs.link(f"/proc/{pid}/exe"), set()
    for line in (procfs.read(f"/proc/{pid}/maps") or "").split("\n"):
        columns = line.split(None, 5)
        if len(columns) == 6 and (path := columns[5]) not in seen:
            seen.add(path)
            start = int(columns[0].partition("-")[0], 16)
            if path == executable:
                yield path, f"/proc/{pid}/exe", start
            elif _BINARY.search(path):
                yield path, f"/proc/{pid}/root{path}", start


def exported_symbols(path: str, start: int, names: tuple[bytes, ...]) -> dict[bytes, int]:
    """The addresses of the exported symbols that this ELF file defines."""
    with open(path, "rb", buffering=0) as file:

        def read(at: int, size: int) -> bytes:
            return os.pread(file.fileno(), min(size, _LARGEST_TABLE), at)

        if read(0, 6) != _ELF_64_LITTLE_ENDIAN:
            return {}
        segments_at, sections_at, n_segments, n_sections = struct.unpack("<QQ8xH2xH", read(32, 30))
        segments = struct.iter_unpack("<I12xQ32x", read(segments_at, 56 * n_segments))
        linked_at = min(at for kind, at in segments if kind == _LOADED_SEGMENT)
        sections = list(struct.iter_unpack("<4xI16xQQI20x", read(sections_at, 64 * n_sections)))
        [(_, at, size, names_section)] = (s for s in sections if s[0] == _DYNAMIC_SYMBOLS)
        text = read(*sections[names_section][1:3])
        wanted = {m.start(): n for n in names for m in re.finditer(re.escape(n) + b"\0", text)}
        return {
            wanted[name_at]: start - linked_at + address
            for name_at, defined, address in struct.iter_unpack("<I2xHQ8x", read(at, size))
            if name_at in wanted and defined
        }
