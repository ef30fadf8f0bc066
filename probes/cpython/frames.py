"""Reads a running job's frames. Unlike py-spy, it sees their globals and their value stacks,
where each `for` loop keeps its iterator."""

import struct
from dataclasses import dataclass
from dataclasses import field as default
from itertools import pairwise

from trainmon.probes.cpython.linetable import line_of
from trainmon.probes.cpython.memory import Unreadable, field
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.masking.patterns import printable

_DEEPEST = 4096
_MOST_SLOTS, _MOST_STACKED = 1024, 24
_MOST_CODES = 4096
_FIRST_NATIVE_OWNER = 3
_METHODS = ("function", "method_descriptor")
_INT_TAG = 3


@dataclass(frozen=True)
class CodeObject:
    address: int
    file: str
    name: str
    qualified_name: str
    first_line: int
    line_table: int
    stack_size: int
    names: tuple[int, ...]
    lines: dict[int, int] = default(default_factory=dict)
    slots: list[str] = default(default_factory=list)


class Indexed(int):
    """The address of a sequence that a loop goes through by an index, in place of an iterator."""

    taken: int


class Scope:
    """One frame at one moment."""

    def __init__(self, objects: Objects, address: int, code: CodeObject) -> None:
        self.code, self._objects, self._address = code, objects, address
        layout = objects.layout
        if not code.slots:
            names = [name for each in code.names for name in objects.items(each, _MOST_SLOTS)]
            code.slots[:] = [objects.text(name) for name in names]
        # One read, so that the line and the stack belong together.
        count = len(code.slots) + min(code.stack_size, _MOST_STACKED)
        self._data = objects.memory.read(address, layout.frame_slots + 8 * count)
        if _untagged(field(self._data, layout.frame_code)) != code.address:
            raise Unreadable
        slots = struct.unpack_from(f"<{count}q", self._data, layout.frame_slots)
        self.locals = [_untagged(each) for each in slots[: len(code.slots)]]
        self._stack = slots[len(code.slots) :]
        self.globals = field(self._data, layout.frame_globals)

    @property
    def line(self) -> int:
        return _line(self._objects, self.code, self._data)

    @property
    def stacked(self) -> list[int]:
        """The value stack from its bottom. Beyond its height, which is unknown, it is stale."""
        return [_untagged(each) for each in self._stack]

    def variable(self, path: str) -> int:
        """Read afresh, by a dotted path from a local or a global."""
        objects, slots = self._objects, self.code.slots
        name, _, rest = path.partition(".")
        if name in slots:
            # Before 3.11, an argument that a closure shares has a second slot, with its cell.
            slot = len(slots) - 1 - slots[::-1].index(name)
            at = self._address + objects.layout.frame_slots + 8 * slot
            found = _untagged(objects.memory.word(at))
            if objects.kind(found).name == "cell":
                found = objects.memory.word(found + 16)
        else:
            found = objects.item(self.globals, name)
        return objects.attribute(found, rest) if rest else found

    def number(self, path: str) -> int | None:
        owner, _, name = path.rpartition(".")
        if owner:
            return self._objects.number_at(self.variable(owner), name)
        return self._objects.number(lambda: self.variable(name))

    def iterators(self, most: int) -> list[int]:
        """Outermost loop first. A running frame does not record its stack's height, so any
        beyond the number of loops around its line are temporaries or left over."""
        found: list[int] = []
        before = ""
        indexed_loops = self._objects.layout.indexed_loops
        for address, above in pairwise((*map(_untagged, self._stack), 0)):
            if len(found) == most:
                break
            kind = self._objects.kind(address)
            # From 3.14 a `with` keeps its object, perhaps a file, above its exit method.
            if kind.is_iterator and before not in _METHODS:
                found.append(address)
            elif indexed_loops and kind.name and before not in _METHODS and _is_int(above):
                found.append(sequence := Indexed(address))
                sequence.taken = above >> 2
            before = kind.name
        return found


class Frames:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self._codes: dict[tuple[int, bytes], CodeObject] = {}
        self._checked: dict[int, CodeObject] = {}

    def check_codes_again(self) -> None:
        """A notebook frees each cell's code, and the next may get its address."""
        self._checked.clear()

    def of_thread(self, thread: int) -> list[tuple[int, CodeObject]]:
        """Each frame's address and code, outermost first."""
        return [(address, code) for address, code, _ in self._walk(thread)]

    def with_instructions(self, thread: int) -> tuple[list[tuple[int, CodeObject]], list[int]]:
        """As `of_thread`, and where each frame stands, which tells apart two calls on one line."""
        frames, at = self._walk(thread), self.objects.layout.frame_instruction
        return [each[:2] for each in frames], [field(data, at, 4) for _, _, data in frames]

    def lines_of_thread(self, thread: int) -> list[tuple[CodeObject, int]]:
        """Each frame's code and line, outermost first."""
        return [(code, _line(self.objects, code, data)) for _, code, data in self._walk(thread)]

    def _walk(self, thread: int) -> list[tuple[int, CodeObject, bytes]]:
        memory, layout = self.objects.memory, self.objects.layout
        address = memory.word(thread + layout.thread_frame)
        if layout.cframe_frame is not None:
            address = memory.word(address + layout.cframe_frame)
        found: list[tuple[int, CodeObject, bytes]] = []
        length = max(80, layout.frame_instruction + 8)
        for _ in range(_DEEPEST):
            if not address:
                return found[::-1]
            data = memory.read(address, length)
            if layout.frame_owner is None or data[layout.frame_owner] < _FIRST_NATIVE_OWNER:
                found.append((address, self.code_at(field(data, layout.frame_code)), data))
            address = field(data, layout.frame_caller)
        raise Unreadable

    def of_generator(self, generator: int) -> Scope | None:
        """None once it has ended."""
        memory, layout = self.objects.memory, self.objects.layout
        address = generator + layout.generator_frame
        if layout.generator_ended is None:
            address = memory.word(address)
        elif field(memory.read(address - 5, 1), 0, 1) >= layout.generator_ended:  # gi_frame_state
            return None
        if not address:
            return None
        return Scope(self.objects, address, self.code_at(memory.word(address + layout.frame_code)))

    def code_at(self, tagged: int) -> CodeObject:
        objects, layout, address = self.objects, self.objects.layout, _untagged(tagged)
        if address in self._checked:
            return self._checked[address]
        data = objects.memory.read(address, 144)
        key = address, data[8:16] + data[layout.code_file : layout.code_line_table + 8]
        if key not in self._codes:
            if objects.kind(address).name != "code":
                raise Unreadable
            if len(self._codes) > _MOST_CODES:
                self._codes.clear()
            self._codes[key] = CodeObject(
                address=address,
                file=printable(objects.text(field(data, layout.code_file))),
                name=printable(objects.text(field(data, layout.code_file + 8))),
                qualified_name=printable(objects.text(field(data, layout.code_qualified_name))),
                first_line=field(data, layout.code_first_line, 4),
                line_table=field(data, layout.code_line_table),
                stack_size=max(0, field(data, layout.code_stack_size, 4)),
                names=tuple(field(data, each) for each in layout.code_names),
            )
        shown = self._checked[address] = self._as_shown(self._codes[key])
        return shown

    def _as_shown(self, code: CodeObject) -> CodeObject:
        """A subclass may know a better name for its file."""
        return code


def _line(objects: Objects, code: CodeObject, frame: bytes) -> int:
    layout, memory = objects.layout, objects.memory
    if layout.code_instructions is None:
        offset = layout.instruction_unit * field(frame, layout.frame_instruction, 4)
    else:
        offset = field(frame, layout.frame_instruction) - code.address - layout.code_instructions
    if offset not in code.lines:
        table = memory.read(code.line_table + 32, memory.word(code.line_table + 16))
        code.lines[offset] = line_of(layout.line_format, table, code.first_line, offset)
    return code.lines[offset]


def _is_int(reference: int) -> bool:
    return reference & _INT_TAG == _INT_TAG


def _untagged(reference: int) -> int:
    """From 3.14 the lowest bit marks a borrowed reference, and the lowest two a bare number."""
    return reference if _is_int(reference) else reference & ~1
