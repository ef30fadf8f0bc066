"""Follows a dotted path from a frame, through objects, dicts and OmegaConf's containers."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

from trainmon.probes.cpython.frames import Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.masking.patterns import is_wordlike
from trainmon.schema.setup import Scalar

_STEP = re.compile(r"(\w+)(?:\[(\w+)\])?")
_MOST_ITEMS, _LONGEST_WORD = 64, 40
_METHODS_OBJECT = 24  # `im_self`, after the header and the function.


def follow(objects: Objects, scope: Scope, path: str) -> int:
    """0 if it leads nowhere. `name[Class]` is a list's first of that class, as `name[0]` of any."""
    address = 0
    for depth, step in enumerate(_STEP.finditer(path)):
        name, wanted = step.groups()
        address = child(objects, address, name) if depth else scope.variable(name)
        if address and wanted:
            items = list(_held_by(objects, address))
            if wanted.isdecimal():
                address = next(iter(items[int(wanted) :]), 0)
            else:
                address = next((each for each in items if wanted in objects.kind(each).bases), 0)
        if not address:
            break
    return address


def _held_by(objects: Objects, address: int) -> Iterator[int]:
    """A list's items or, in a dict of lists of `(handler, ...)`, what the handlers belong to."""
    if "dict" not in objects.kind(address).bases:
        yield from _items(objects, address)
        return
    for handlers in objects.values(address, _MOST_ITEMS):
        for entry in _items(objects, handlers):
            for handler in _items(objects, entry)[:1]:
                if objects.kind(handler).name == "function":
                    handler = objects.attribute(handler, "__wrapped__")
                is_bound = objects.kind(handler).name == "method"
                yield objects.memory.word(handler + _METHODS_OBJECT) if is_bound else handler


def _items(objects: Objects, address: int) -> list[int]:
    is_a_list = not objects.kind(address).bases.isdisjoint(("list", "tuple"))
    return list(objects.items(address, _MOST_ITEMS)) if is_a_list else []


def number_at(objects: Objects, scope: Scope, path: str) -> int | None:
    return objects.number(lambda: follow(objects, scope, path))


def child(objects: Objects, address: int, name: str) -> int:
    """An attribute or, in a dict or a configuration, an item."""
    if objects.kind(address).bases.isdisjoint(("dict", "DictConfig")):
        return objects.attribute(address, name)
    return children(objects, address).get(name, 0) or objects.attribute(address, name)


def children(objects: Objects, address: int) -> dict[str, int]:
    bases = objects.kind(address).bases
    if "DictConfig" in bases:
        nodes = objects.entries(objects.attribute(address, "_content"), {})
        return {name: objects.attribute(node, "_val") or node for name, node in nodes.items()}
    return objects.entries(address, {}) if "dict" in bases else objects.members(address, {})


def scalar_at(objects: Objects, address: int) -> Scalar:
    """A number, a flag, a single word or None. Anything else is Unreadable."""
    if "Enum" in objects.kind(address).bases:
        address = objects.attribute(address, "_value_")
    name = objects.kind(address).name
    if name == "NoneType":
        return None
    if name in ("bool", "int"):
        whole = objects.flag(address) if name == "bool" else objects.integer(address)
        if whole is not None:
            return whole
    if (real := objects.real(address)) is not None and math.isfinite(real):
        return real
    with suppress(Unreadable):
        if is_wordlike(text := objects.text(address, _LONGEST_WORD)):
            return text
    raise Unreadable
