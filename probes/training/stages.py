"""Which stage of loading a thread is in: reading, decoding, a transform, or collating.

A stack alone cannot tell. Transforms inherit their methods, so it takes each frame's `self`.
"""

import builtins
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from trainmon.frameworks.pattern import Pattern, any_found
from trainmon.frameworks.stages import (
    AWAITS,
    CONVERTS,
    DECODES,
    FETCH,
    ORIGINAL_SIZES,
    PASSES_ON,
    READS,
    STARTS_LOADING,
)
from trainmon.origin import origin_of
from trainmon.probes.cpython.frames import CodeObject, Frames, Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.masking.patterns import printable
from trainmon.probes.training.images import Images
from trainmon.schema.pipeline import COLLATE, DECODE, READ, Size
from trainmon.schema.samples import Frame
from trainmon.schema.tick import Tag

Stack = Sequence[tuple[int, CodeObject]]
_CALLS = ("__call__", "forward", "_wrapped_call_impl", "_call_impl")
_ITEM_ACCESS = ("__getitem__", "__getitems__", "__iter__", "__next__")
_EXPRESSIONS = ("<listcomp>", "<genexpr>", "<dictcomp>")
_GATHERING = (*_EXPRESSIONS, "__getitems__")
_LISTS = frozenset({"Compose", "BaseCompose", "Sequential", "RandomTransforms", "Lambda"})
_DECORATOR = re.compile(r"_?(wrap(per|ped)\w*|inner|decorate\w*)(?<!_impl)")
_ARGUMENTS, _MOST_LOOPS = 4, 3
_IMAGE_FILE = "ImageFile"
_FUNCTION_FIELDS = 5  # In every version of Python, a function's code is among its first five.


class Sighting(NamedTuple):
    stage: str
    input_size: Size | None = None
    format: str | None = None
    within: tuple[str, ...] = ()
    is_own: bool = False
    data_set: str | None = None
    sample_size: Size | None = None


class _Call(NamedTuple):
    """A function, or an object with all the frames that it takes to call it."""

    name: str
    scopes: list[Scope]
    owner: int = 0


class Stages:
    def __init__(self, frames: Frames, tag_of: Callable[[Frame], Tag | None]) -> None:
        self._objects, self._tag_of = frames.objects, tag_of
        self._images = Images(frames.objects)

    def of_stack(self, stack: Stack) -> Sighting | None:
        """None unless it makes a batch."""
        starts = [i for i, (_, code) in enumerate(stack) if _is(STARTS_LOADING, code)]
        if not starts or any(_is(AWAITS, code) for _, code in stack[starts[0] :]):
            return None
        first, *beneath = (Scope(self._objects, *each) for each in stack[starts[0] :])
        if not _is(FETCH, first.code):
            return self._within([first, *beneath])
        data = first.variable("data")
        if self._is_collating(first, data):
            found = Sighting(COLLATE, made := self._images.first_among([data]))
        elif beneath:
            found, made = self._within(beneath), self._made(data, first, beneath)
        else:
            return None
        data_set = self._class_of(first.variable("self.dataset"))
        return found._replace(data_set=data_set or None, sample_size=made)

    def _is_collating(self, fetch: Scope, data: int) -> bool:
        if not (
            data and fetch.variable("self.dataset_iter") and fetch.number("self.auto_collation")
        ):
            return bool(data)
        lists = data, fetch.variable("possibly_batched_index")
        have, wanted = (self._objects.memory.word(each + 16) for each in lists)
        return have >= wanted or bool(fetch.number("self.ended"))

    def _made(self, data: int, fetch: Scope, beneath: list[Scope]) -> Size | None:
        """The batch's finished samples. A comprehension keeps them on its frame's stack."""
        gathering = takewhile(lambda each: each.code.name in _GATHERING, beneath)
        held = [fetch, *gathering][-1].stacked[:_MOST_LOOPS]
        lists = (each for each in (data, *held) if self._objects.kind(each).name == "list")
        return self._images.first_among(lists)

    def _within(self, scopes: list[Scope]) -> Sighting:
        """PIL decodes only once pixels are needed, so a transform may hold that beneath it."""
        for scope in reversed(scopes):
            if _is(READS, scope.code):
                return Sighting(READ)
            if _is(DECODES, scope.code) or (_is(CONVERTS, scope.code) and self._file_in(scope)):
                return self._decoding(scope)
        calls = self._calls(scopes)
        if not calls:
            return Sighting(READ)
        last = scopes[-1]
        if not _is(PASSES_ON, last.code):
            tag = self._tag_of(Frame(last.code.file, last.line, last.code.qualified_name))
            if tag in ("read", "decode"):
                return Sighting(READ if tag == "read" else DECODE)
        return self._transform(self._without_helpers(calls))

    def _decoding(self, scope: Scope) -> Sighting:
        """Any other image among the locals may have been resized already."""
        for names in ORIGINAL_SIZES:
            if set(names) <= set(scope.code.slots):
                width, height = map(scope.number, names)
                return Sighting(DECODE, (width, height) if width and height else None)
        kind = self._objects.kind
        files = (each for each in scope.locals[:_ARGUMENTS] if _IMAGE_FILE in kind(each).bases)
        return Sighting(DECODE, self._images.first_among(files), self._file_in(scope))

    def _file_in(self, scope: Scope) -> str | None:
        """The format, in a method of an image that PIL has opened."""
        kind = self._objects.kind(scope.variable("self") if "self" in scope.code.slots else 0)
        is_a_file = _IMAGE_FILE in kind.bases and kind.name.endswith(_IMAGE_FILE)
        return printable(kind.name).removesuffix(_IMAGE_FILE).upper() if is_a_file else None

    def _calls(self, scopes: list[Scope]) -> list[_Call]:
        calls: list[_Call] = []
        for scope in scopes:
            code = scope.code
            if code.name in _EXPRESSIONS or _is(PASSES_ON, code):
                continue
            if _DECORATOR.fullmatch(code.name) and scope is not scopes[-1]:
                continue
            is_a_method = code.slots[:1] == ["self"]
            owner = scope.variable("self") if is_a_method else 0
            if is_a_method and self._is_stale(owner, code):
                raise Unreadable
            if code.name not in _CALLS or not owner:
                name = f"{self._class_of(owner)}.{code.name}" if owner else code.name
                calls.append(_Call(name, [scope]))
            elif calls and calls[-1].owner == owner:
                calls[-1].scopes.append(scope)
            else:
                calls.append(_Call(self._class_of(owner), [scope], owner))
        return calls

    def _is_stale(self, owner: int, code: CodeObject) -> bool:
        """The frame has ended, and its `self` is now something that cannot have this method."""
        if code.name in _CALLS:
            return not self._objects.is_callable(owner)
        return isinstance(getattr(builtins, self._objects.kind(owner).name, None), type)

    def _without_helpers(self, calls: list[_Call]) -> list[_Call]:
        """Leaves out the functions that only run a transform, or a list of them, for another."""
        kept: list[_Call] = []
        for index, call in enumerate(calls[:-1]):
            if call.owner or call.name.endswith(_ITEM_ACCESS):
                helps = False
            elif self._is_a_list(call):
                helps = bool(kept and kept[-1].owner and self._is_a_list(kept[-1]))
            else:
                helps = self._was_handed(call, calls[index + 1 :])
            if not helps:
                kept.append(call)
        return [*kept, calls[-1]]

    def _was_handed(self, function: _Call, later: list[_Call]) -> bool:
        """Whether one of its arguments is the object or the function that now runs beneath it."""
        objects = self._objects
        arguments = set(filter(None, function.scopes[0].locals[:_ARGUMENTS]))
        if any(call.owner in arguments for call in later):
            return True
        codes = {call.scopes[0].code.address for call in later}
        functions = (each for each in arguments if objects.kind(each).name == "function")
        fields = (objects.memory.words(each + 16, _FUNCTION_FIELDS) for each in functions)
        return any(not codes.isdisjoint(each) for each in fields)

    def _transform(self, calls: list[_Call]) -> Sighting:
        """What the innermost list of transforms is calling or, with no list, the data set is."""
        lists = [index for index, call in enumerate(calls) if self._is_a_list(call)]
        if lists:
            place = min(lists[-1] + 1, len(calls) - 1)
        else:
            items = [i for i, call in enumerate(calls) if call.name.endswith(_ITEM_ACCESS)]
            own = next((i for i in range(len(calls)) if i not in items), len(calls) - 1)
            place = next((i for i, call in enumerate(calls) if call.owner), own)
        call, scope = calls[place], calls[place].scopes[0]
        name = f"lambda at line {scope.code.first_line}" if call.name == "<lambda>" else call.name
        outermost = min(lists, default=place)
        within = tuple(e.name for i, e in enumerate(calls[:place]) if e.owner or i >= outermost)
        if name.endswith(_ITEM_ACCESS) or place in lists:
            return Sighting(name, within=within)
        size = self._images.first_among(scope.locals[:_ARGUMENTS])
        is_own = origin_of(call.scopes[-1].code.file) == "user"
        return Sighting(name, size, None, within, is_own)

    def _is_a_list(self, call: _Call) -> bool:
        objects = self._objects
        if call.owner and not _LISTS.isdisjoint(objects.kind(call.owner).bases):
            return True
        if call.owner and objects.attribute(call.owner, "transforms"):
            return True
        return any(map(self._is_at_a_callable, call.scopes[-1].iterators(_MOST_LOOPS)))

    def _is_at_a_callable(self, iterator: int) -> bool:
        objects, name = self._objects, self._objects.kind(iterator).name
        if name == "enumerate":
            return self._is_at_a_callable(objects.memory.word(iterator + 24))
        if name in ("list_iterator", "tuple_iterator"):
            iterator = objects.memory.word(iterator + 24)
        elif name not in ("list", "tuple"):
            return False
        return bool(iterator) and any(map(objects.is_callable, objects.items(iterator, 1)))

    def _class_of(self, address: int) -> str:
        name = self._objects.kind(address).name
        if address and not name:
            raise Unreadable
        return printable(name)


def _is(rows: tuple[Pattern, ...], code: CodeObject) -> bool:
    return _matches(rows, code.file, code.name)


@lru_cache(maxsize=8192)
def _matches(rows: tuple[Pattern, ...], file: str, name: str) -> bool:
    return any_found(rows, (Frame(file, 0, name),))
