"""Reads torch's global switches, which live in libtorch and not in Python.

Their variables are not exported, but the first instructions of two exported functions give their
addresses. That works on x86-64, and for the versions that have a row here.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from trainmon.probes.cpython.interpreter import exported_symbols
from trainmon.probes.cpython.memory import Memory, Unreadable, field
from trainmon.probes.linux import procfs, versions

_CONTEXT, _INIT_THREADS = b"_ZN2at13globalContextEv", b"_ZN2at16init_num_threadsEv"
_RIP_RELATIVE = rb"[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](.{4})"
_ADDRESS_OF = re.compile(rb"[\x48\x4c]\x8d" + _RIP_RELATIVE, re.DOTALL)
_LOAD = re.compile(rb"(?<![\x48\x4c])\x8b" + _RIP_RELATIVE, re.DOTALL)
_LANDMARK = struct.pack("<i", 10)
"""`benchmark_limit_cudnn`. What lies before the switches differs between builds."""
_CONTEXT_BYTES, _MOST_THREADS = 2048, 4096
_LOAD_FACTOR = struct.pack("<f", 1.0)
_MATMUL_THEN_ITS_DEFAULTS = ((1, 3), (1, 0), (0, 0))
_TF32 = 2


class _Layout(NamedTuple):
    """Bytes before the landmark, from ATen/Context.h."""

    benchmark: int
    deterministic: int
    precision_table: bool


_LAYOUTS = {
    "2.1": _Layout(5, 10, False),
    "2.7": _Layout(6, 37, False),
    "2.10": _Layout(6, 37, True),
    "2.13": _Layout(9, 41, True),
    "2.14": _Layout(9, 41, True),
}


class Switches(NamedTuple):
    tf32: bool | None = None
    cudnn_benchmark: bool | None = None
    deterministic: bool | None = None


class Flags:
    def __init__(self, pid: int, memory: Memory) -> None:
        self._memory, self._landmark, self._threads = memory, 0, 0
        self._layout: _Layout | None = None
        with suppress(OSError, ValueError, IndexError, struct.error, Unreadable):
            self._find(pid)
        environment = (procfs.read(f"/proc/{pid}/environ") or "").split("\0")
        limits = (re.fullmatch(r"(?:OMP|MKL)_NUM_THREADS=([0-9]{1,4})", e) for e in environment)
        self._limits = {int(match[1]) for match in limits if match}

    def switches(self) -> Switches:
        if not (self._layout and self._landmark):
            return Switches()
        with suppress(Unreadable):
            return self._switches(self._landmark, self._layout)
        return Switches()

    def threads(self) -> int | None:
        """None where nothing has set it: torch then takes one for each core."""
        with suppress(Unreadable):
            count = field(self._memory.read(self._threads, 4), 0, 4)
            if 0 < count <= _MOST_THREADS:
                return count
            if count == -1 and len(self._limits) == 1:
                return min(self._limits) or None
        return None

    def _find(self, pid: int) -> None:
        lines = (procfs.read(f"/proc/{pid}/maps") or "").split("\n")
        if not (line := next((each for each in lines if each.endswith("/libtorch_cpu.so")), None)):
            return
        path, start = line.split(None, 5)[5], int(line.partition("-")[0], 16)
        symbols = exported_symbols(f"/proc/{pid}/root{path}", start, (_CONTEXT, _INIT_THREADS))
        paths = {each.split(None, 5)[5] for each in lines if "torch" in each}
        version = versions.torch_versions(pid, paths)[0] or ""
        self._layout = _LAYOUTS.get(".".join(version.split(".")[:2]))
        self._threads = next(self._operands(symbols.get(_INIT_THREADS, 0), _LOAD), 0)
        for context in self._operands(symbols.get(_CONTEXT, 0), _ADDRESS_OF):
            at = self._memory.read(context, _CONTEXT_BYTES).find(_LANDMARK)
            if self._layout and at > 0 and (context + at) % 4 == 0:
                self._landmark = context + at
                return

    def _operands(self, function: int, instruction: re.Pattern[bytes]) -> Iterator[int]:
        for match in instruction.finditer(self._memory.read(function, 64)):
            yield function + match.end() + field(match[1], 0, 4)

    def _switches(self, landmark: int, layout: _Layout) -> Switches:
        before = self._memory.read(landmark - 64, 64)
        benchmark, deterministic = before[-layout.benchmark], before[-layout.deterministic]
        precision = field(before, 60, 4)
        if max(benchmark, deterministic) > 1 or not 0 <= precision <= 2:
            raise Unreadable
        tf32 = self._tf32_by_table(landmark) if layout.precision_table else precision > 0
        return Switches(tf32, bool(benchmark), bool(deterministic))

    def _tf32_by_table(self, landmark: int) -> bool | None:
        """The newer setters write only to a std::unordered_map, keyed by backend and operation."""
        after = self._memory.read(landmark, 256)
        if (at := after.find(_LOAD_FACTOR)) < 16:
            return None
        node, count, table = field(after, at - 16), field(after, at - 8), {}
        for _ in range(min(count, 64)):
            node, backend, operation, value = struct.unpack("<q3i", self._memory.read(node, 20))
            table[backend, operation] = value
        if node or not all(key in table for key in _MATMUL_THEN_ITS_DEFAULTS):
            return None
        return next(filter(None, map(table.get, _MATMUL_THEN_ITS_DEFAULTS)), 0) == _TF32
