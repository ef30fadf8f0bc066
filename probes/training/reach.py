"""What calling an object can reach: the names that its code uses, and the objects behind them.

It reads the job's code objects, and so needs no source and works for libraries too.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from trainmon.origin import origin_of
from trainmon.probes.cpython.frames import Frames
from trainmon.probes.cpython.memory import Unreadable

CALLED_BY = ("__call__", "forward")
INDEXED_BY = ("__getitem__", "__getitems__", "__iter__", "__next__")
_MOST_FUNCTIONS, _MOST_NAMES, _MOST_ITEMS = 150, 400, 8
_FUNCTION_FIELDS = 5  # In every version of Python, its code and its globals are among these.
_HOLD_A_FUNCTION = ("staticmethod", "classmethod", "functools.partial", "property")


@dataclass
class Reach:
    names: set[str] = field(default_factory=set)
    own_names: set[str] = field(default_factory=set)
    """Those in the user's code."""
    objects: dict[int, None] = field(default_factory=dict)
    """The attributes and globals that the code names, in the order in which they were met."""
    functions: set[int] = field(default_factory=set)

    @property
    def is_whole(self) -> bool:
        return 0 < len(self.functions) < _MOST_FUNCTIONS


def reach_of(frames: Frames, roots: Collection[int], without: Collection[int] = ()) -> Reach:
    """From calling or indexing the `roots`. The objects `without` are met, but not entered."""
    walk = _Walk(frames, without)
    for each in roots:
        walk.enter(each)
    return walk.reach


def names_in(frames: Frames, code: int) -> set[str]:
    """The globals and attributes that a code object uses, with those of the code within it."""
    objects = frames.objects
    constants, names = objects.memory.words(code + objects.layout.code_constants, 2)
    found = set(map(objects.text, objects.items(names, _MOST_NAMES)))
    for each in objects.items(constants, _MOST_NAMES):
        if objects.kind(each).name == "code":
            found |= names_in(frames, each)
    return found


class _Walk:
    def __init__(self, frames: Frames, without: Collection[int]) -> None:
        self._frames, self._objects, self._without = frames, frames.objects, without
        self.reach = Reach()

    def enter(self, address: int) -> None:
        objects, reach = self._objects, self.reach
        if not address or address in reach.objects or len(reach.functions) >= _MOST_FUNCTIONS:
            return
        reach.objects[address] = None
        kind = objects.kind(address)
        if address in self._without:
            return
        with suppress(Unreadable):
            if kind.name == "method":
                self._function(*objects.memory.words(address + 16, 2))
            elif kind.name in ("function", *_HOLD_A_FUNCTION):
                self._function(address, 0)
            elif kind.name in ("list", "tuple"):
                for each in objects.items(address, _MOST_ITEMS):
                    self.enter(each)
            elif kind.is_heap_type and "type" not in kind.bases:
                for name in (*CALLED_BY, *INDEXED_BY):
                    self._methods(address, name)

    def _methods(self, owner: int, name: str) -> None:
        """Every class's, since one may call the next through `super()`."""
        for namespace in self._objects.classes(owner):
            if found := self._objects.item(namespace, name):
                self._function(found, owner)

    def _function(self, address: int, owner: int) -> None:
        objects, reach = self._objects, self.reach
        if objects.kind(address).name in _HOLD_A_FUNCTION:
            address = objects.memory.word(address + 16)
        key = hash((address, owner))
        is_new = key not in reach.functions and len(reach.functions) < _MOST_FUNCTIONS
        if objects.kind(address).name != "function" or not is_new:
            return
        fields = objects.memory.words(address + 16, _FUNCTION_FIELDS)
        code, namespace = (self._first(fields, kind) for kind in ("code", "dict"))
        file = self._frames.code_at(code).file
        if origin_of(file) in ("torch", "python") and "/torch/utils/data/" not in file:
            return
        reach.functions.add(key)
        names, is_own = names_in(self._frames, code), origin_of(file) == "user"
        reach.names |= names
        reach.own_names |= names if is_own else set()
        for name in sorted(names):
            if owner:
                self._methods(owner, name)
                self.enter(self._member(owner, name))
            # A library's helpers are too many to follow.
            for each in self._globals(namespace, name, names) if is_own else ():
                self.enter(each)

    def _member(self, owner: int, name: str) -> int:
        """A module keeps its children apart from its other attributes."""
        objects = self._objects
        return objects.attribute(owner, name) or objects.item(
            objects.attribute(owner, "_modules"), name
        )

    def _globals(self, namespace: int, name: str, names: set[str]) -> Iterator[int]:
        """The global of that name or, if it is a module of the user's, what is used of that."""
        objects = self._objects
        found = objects.item(namespace, name)
        if objects.kind(found).name != "module":
            yield found
            return
        file = objects.attribute(found, "__file__")
        if objects.kind(file).name == "str" and origin_of(objects.text(file)) == "user":
            yield from (objects.attribute(found, each) for each in sorted(names))

    def _first(self, fields: tuple[int, ...], kind: str) -> int:
        return next((each for each in fields if self._objects.kind(each).name == kind), 0)
