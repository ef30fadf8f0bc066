"""Finds the cell that a frame's code came from, in the history that IPython keeps as `In`.

A kernel gives each cell a file that does not exist, named by a hash. All cells under `%%time` even
share one name, and have no source that Python knows of.
"""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

from trainmon.origin import cell_number
from trainmon.probes.cpython.frames import Frames, Scope
from trainmon.probes.cpython.interpreter import Interpreter, find_interpreter
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.source.cells import Cell
from trainmon.schema.samples import Frame, Stack

TIMED = ("<timed exec>", "<timed eval>")
_OF_A_KERNEL = re.compile(r"/(ipykernel_\d+|xpython_\d+)/\d+\.py$|^(<|/tmp/)ipython-input-")
_MOST_CELLS, _LONGEST_CELL = 50_000, 1 << 20
_MOST_LINES, _LONGEST_LINE = 5000, 1 << 16
_TRIES = 10


class Place(NamedTuple):
    """Where some code lies."""

    cell: Cell
    offset: int
    """What to add to its lines."""


@lru_cache(maxsize=4096)
def is_from_a_cell(file: str) -> bool:
    """By the file's name as Python has it."""
    return file in TIMED or _OF_A_KERNEL.search(file) is not None


def has_no_file(file: str) -> bool:
    return file.startswith("<") or is_from_a_cell(file) or cell_number(file) is not None


class Notebook:
    """It reads nothing until it is shown a cell's code. Any thread may ask."""

    def __init__(self, find: Callable[[], Interpreter | None]) -> None:
        self._find, self._lock = find, threading.Lock()
        self._places: dict[str, Place | None] = {}

    @classmethod
    def of_process(cls, pid: int) -> "Notebook":
        return cls(lambda: find_interpreter(pid))

    def source(self, file: str) -> str | None:
        """Of a cell by its name, or of whatever else Python keeps in `linecache`."""
        with self._lock:
            if (kernel := self._refreshed()) is None:
                return None
            if (number := cell_number(file)) is None:
                return kernel.cached_source(file)
            cell = kernel.cell(number)
            return cell.source if cell else None

    def named(self, stack: Stack) -> Stack:
        """With each frame that is from a cell under that cell's name, and at its line there."""
        if not any(is_from_a_cell(frame.file) for frame in stack):
            return stack
        frames, caller = list(stack), None
        for depth, frame in enumerate(stack):
            if is_from_a_cell(frame.file):
                if place := self.place_of(frame, caller):
                    frames[depth] = Frame(
                        place.cell.name, frame.line + place.offset, frame.function
                    )
                # What a timed body runs in turn is a `%time` line, not that body again.
                caller = place.cell if place and frame.file not in TIMED else None
        return tuple(frames)

    def place_of(self, frame: Frame, caller: Cell | None) -> Place | None:
        """`caller` is the cell whose own code led to this frame. None where it cannot be told."""
        with self._lock:
            if (kernel := self._refreshed()) is None:
                return None
            if frame.file not in TIMED:
                if frame.file not in self._places:
                    self._places[frame.file] = _place_of_file(frame.file, kernel)
                return self._places[frame.file]
            if frame.function != "<module>":
                return _place_of_timed_function(frame, kernel)
            return Place(caller, caller.body_offset) if caller and caller.magic == "time" else None

    def running_cell(self) -> Cell | None:
        with self._lock:
            kernel = self._refreshed()
            return next(kernel.cells(), None) if kernel else None

    @cached_property
    def _kernel(self) -> "_Kernel | None":
        interpreter = self._find()
        return _Kernel(interpreter) if interpreter else None

    def _refreshed(self) -> "_Kernel | None":
        if self._kernel and self._kernel.has_run_more():
            self._places.clear()  # A cell that is run again keeps its file, but not its number.
        return self._kernel


def _place_of_file(file: str, kernel: "_Kernel") -> Place | None:
    if not (source := (kernel.cached_source(file) or "").strip()):
        return None
    for cell in kernel.cells():
        if source == cell.text.strip():
            return Place(cell, 0)
        if source == cell.body.strip():  # `%%capture` runs its body as a cell.
            return Place(cell, cell.body_offset)
    return None


def _place_of_timed_function(frame: Frame, kernel: "_Kernel") -> Place | None:
    """Its latest definition. None if its name fits several, as `forward` may."""
    found = [
        (cell, names)
        for cell in kernel.cells()
        if cell.magic == "time"
        for names in cell.functions_at(frame.line + cell.body_offset, frame.function)
    ]
    if len({names for _, names in found}) != 1:
        return None
    latest = found[0][0]
    return Place(latest, latest.body_offset)


class _Kernel:
    """What the job's memory holds of its cells."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter, self._objects = interpreter, interpreter.objects
        self._history: int | None = None
        self._inputs: tuple[int, ...] = ()
        self._cells: dict[int, Cell] = {}

    def has_run_more(self) -> bool:
        """Brings the list of cells up to date. A job that has ended keeps its last one."""
        objects = self._objects
        for _ in range(_TRIES):
            with suppress(Unreadable):
                if self._history is None:
                    self._history = objects.attribute(self._module("__main__"), "_ih")
                if not self._history or objects.length(self._history) == len(self._inputs):
                    return False
                inputs = objects.items(self._history, _MOST_CELLS)
                if len(inputs) < len(self._inputs):
                    self._cells.clear()  # A new session counts from 1 again.
                self._inputs = inputs
                return True
        return False

    def cells(self) -> Iterator[Cell]:
        """The latest first."""
        return filter(None, map(self.cell, reversed(range(len(self._inputs)))))

    def cell(self, number: int) -> Cell | None:
        if number not in self._cells and number < len(self._inputs):
            with suppress(Unreadable):
                text = self._objects.text(self._inputs[number], _LONGEST_CELL)
                self._cells[number] = Cell(number, text)
        return self._cells.get(number)

    def cached_source(self, file: str) -> str | None:
        objects = self._objects
        for _ in range(_TRIES):
            with suppress(Unreadable):
                entry = objects.item(objects.attribute(self._module("linecache"), "cache"), file)
                if not entry or len(parts := objects.items(entry, 4)) < 4:
                    return None
                lines = objects.items(parts[2], _MOST_LINES)
                return "".join(objects.text(each, _LONGEST_LINE) for each in lines)
        return None

    def _module(self, name: str) -> int:
        """From `sys.modules`, through any running function whose module has imported `sys`."""
        frames = Frames(self._objects)
        for thread in self._interpreter.threads():
            with suppress(Unreadable):
                for address, code in frames.of_thread(thread):
                    if modules := Scope(self._objects, address, code).variable("sys.modules"):
                        return self._objects.item(modules, name)
        raise Unreadable
