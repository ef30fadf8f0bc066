"""The source of a notebook's cells. They have no file, but the kernel keeps them in `linecache`."""

import re
from contextlib import suppress

from trainmon.probes.cpython.frames import Frames, Scope
from trainmon.probes.cpython.interpreter import Interpreter, find_interpreter
from trainmon.probes.cpython.memory import Unreadable

_CELL = re.compile(r"^<|/(ipykernel_\d+|xpython_\d+)/\d+\.py$|^/tmp/ipython-input-")
_MOST_LINES, _LONGEST_LINE = 5000, 1 << 16
_TRIES = 10


def is_cell(path: str) -> bool:
    return _CELL.search(path) is not None


def cell_source(pid: int, path: str) -> str | None:
    interpreter = find_interpreter(pid)
    if interpreter is None:
        return None
    objects = interpreter.objects
    for _ in range(_TRIES):
        with suppress(Unreadable):
            linecache = objects.item(_modules(interpreter), "linecache")
            entry = objects.item(objects.attribute(linecache, "cache"), path)
            if not entry or len(parts := objects.items(entry, 4)) < 4:
                return None
            lines = objects.items(parts[2], _MOST_LINES)
            return "".join(objects.text(each, _LONGEST_LINE) for each in lines)
    return None


def _modules(interpreter: Interpreter) -> int:
    """`sys.modules`, through any running function whose module has imported `sys`."""
    frames = Frames(interpreter.objects)
    for thread in interpreter.threads():
        with suppress(Unreadable):
            for address, code in frames.of_thread(thread):
                if modules := Scope(frames.objects, address, code).variable("sys.modules"):
                    return modules
    raise Unreadable
