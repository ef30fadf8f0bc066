"""Reads a job's frames, with a notebook's code under the names that its stacks have."""

from dataclasses import replace

from trainmon.probes.cpython.frames import CodeObject, Frames
from trainmon.probes.cpython.interpreter import Interpreter
from trainmon.probes.source.notebook import Notebook, is_from_a_cell
from trainmon.schema.samples import Frame


class NamedFrames(Frames):
    def __init__(self, interpreter: Interpreter) -> None:
        super().__init__(interpreter.objects)
        self._notebook = Notebook(lambda: interpreter)

    def _as_shown(self, code: CodeObject) -> CodeObject:
        if not is_from_a_cell(code.file):
            return code
        start = Frame(code.file, code.first_line, code.qualified_name)
        if (place := self._notebook.place_of(start, self._notebook.running_cell())) is None:
            return code
        first_line = code.first_line + place.offset
        return replace(code, file=place.cell.name, first_line=first_line, lines={})
