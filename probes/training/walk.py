"""Walks over a job's `nn.Module`s, within bounds on time and memory."""

import time
from typing import NamedTuple

from trainmon.frameworks.catalogue import ATTENTION_CHOICES, LAYER_LISTS, WRAPPERS
from trainmon.frameworks.insides import LayerLists
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.masking.names import shown_key
from trainmon.probes.training import packing
from trainmon.probes.training.tensors import Tensors
from trainmon.schema.model_reading import Gap

MOST_ENTRIES = 70_000
"""Children and parameters in one pass: seconds of CPU, and enough for 6,000 experts."""
_LONGEST_PASS = 8.0
"""CPU seconds, for whatever makes a pass slow that the entries do not count."""
_LONGEST_NAME = 160
"""Each name holds those above it, so a chain's names would take the square of its length."""
SHARDED = "FSDPModule"


class Module(NamedTuple):
    type: str
    children: dict[str, int]
    parameters: tuple[int, ...]
    wrapper: str | None
    """What it is, if it only stands in front of its one child."""
    sharded: bool
    sparse: bool
    configs: tuple[tuple[str, int], ...]
    """The attributes that may say which attention it uses, with their addresses."""
    four_bit: bool
    gap: Gap | None
    """Why it has parameters that `parameters` does not show."""
    unread: int
    """The children and parameters that were passed over."""


class Reach(NamedTuple):
    """A module and those beneath it."""

    members: set[int]
    unread: int


class Modules:
    """One pass over the job's modules. Each is read once, however many trees it is in."""

    def __init__(self, objects: Objects, tensors: Tensors) -> None:
        self.objects, self._tensors = objects, tensors
        self._read: dict[int, Module] = {}
        self._texts: dict[int, str] = {}
        self._entries_left = MOST_ENTRIES
        self._deadline = time.thread_time() + _LONGEST_PASS

    def __getitem__(self, address: int) -> Module:
        if address not in self._read:
            self._read[address] = self._module(address)
        return self._read[address]

    def reach(self, root: int) -> Reach:
        members: set[int] = set()
        waiting, unread = [root], 0
        while waiting:
            if (address := waiting.pop()) not in members:
                members.add(address)
                unread += self[address].unread
                waiting += self[address].children.values()
            if time.thread_time() > self._deadline:
                break
        return Reach(members, unread + len(waiting))

    def names(self, root: int, members: set[int]) -> tuple[dict[int, str], bool]:
        """As `named_modules()`, but a wrapper has the name of what it wraps.

        One that lies too deep has the name of its ancestor. The flag says if any does.
        """
        names: dict[int, str] = {}
        waiting, too_deep = [("", root)], False
        while waiting:
            name, address = waiting.pop()
            if address in names or address not in members:
                continue
            names[address], module = name, self[address]
            is_full = len(name) >= _LONGEST_NAME
            too_deep |= is_full and bool(module.children)
            for place, (key, child) in reversed(list(enumerate(module.children.items()))):
                if module.wrapper or is_full:
                    waiting.append((name, child))
                else:
                    waiting.append((f"{name}.{shown_key(key, place)}".lstrip("."), child))
        return names, too_deep

    def _module(self, address: int) -> Module:
        objects, kind = self.objects, self.objects.kind(address)
        members = objects.members(address, self._texts)
        if "_modules" not in members:
            raise Unreadable
        gap = self._gap_in(members)
        if lists := next((LAYER_LISTS[b] for b in LAYER_LISTS if b in kind.bases), None):
            children, parameters, unread = self._listed(members, lists)
        elif gap == "tensors":
            children, parameters, unread = {}, [], 0
        else:
            children, unread = self._entries(members["_modules"])
            named, unread_parameters = self._entries(members.get("_parameters", 0))
            parameters, unread = list(named.values()), unread + unread_parameters
        children = {key: each for key, each in children.items() if is_module(objects, each)}
        wrapper = next((b for b in sorted(kind.bases) if WRAPPERS.get(b) in children), None)
        if wrapper:
            children = {"": children[WRAPPERS[wrapper]]}
        sharded = SHARDED in kind.bases
        return Module(
            type=kind.name.removeprefix("FSDP") if sharded else kind.name,
            children=children,
            parameters=tuple(p for p in parameters if objects.kind(p).name != "NoneType"),
            wrapper=wrapper,
            sharded=sharded,
            sparse=objects.flag(members.get("sparse", 0)) is True,
            configs=tuple((name, members[name]) for name in ATTENTION_CHOICES if name in members),
            four_bit="Linear4bit" in kind.bases,
            gap=gap,
            unread=unread,
        )

    def _gap_in(self, members: dict[str, int]) -> Gap | None:
        # TorchScript keeps children and parameters out of Python's sight.
        if "dict" not in self.objects.kind(members["_modules"]).bases:
            return "tensors"
        if packing.hides_weights(self.objects, self._tensors, members):
            return "packed"
        return "sliced" if packing.is_a_slice(self.objects, members) else None

    def _entries(self, dictionary: int) -> tuple[dict[str, int], int]:
        """With the number of those that were not read."""
        length = self.objects.length(dictionary)
        fits = length and self._takes(length)
        found = self.objects.entries(dictionary, self._texts, MOST_ENTRIES) if fits else {}
        return found, max(0, length - len(found))

    def _takes(self, entries: int) -> bool:
        """A container is read whole or not at all: a part of it would give no count either."""
        if fits := entries <= self._entries_left:
            self._entries_left -= entries
        return fits

    def _listed(
        self, members: dict[str, int], lists: LayerLists
    ) -> tuple[dict[str, int], list[int], int]:
        """The children, the parameters and the number unread, from a framework's own lists."""
        objects, names = self.objects, (lists.children, *lists.weights)
        length = sum(objects.length(members[name]) for name in names if name in members)
        if not self._takes(length):
            return {}, [], length
        layers, *weights = (
            objects.items(members[name], length) if name in members else () for name in names
        )
        shown = [each for each in layers if each != members.get(lists.hidden)]
        return (
            {objects.text(objects.attribute(each, lists.name)): each for each in shown},
            [objects.attribute(each, lists.tensor) for listed in weights for each in listed],
            0,
        )


def is_module(objects: Objects, address: int) -> bool:
    return "Module" in objects.kind(address).bases
