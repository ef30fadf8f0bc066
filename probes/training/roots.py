"""Finds the models that the running modules belong to, among the variables of a stack."""

import time
from collections.abc import Iterator
from contextlib import suppress

from trainmon.origin import origin_of
from trainmon.probes.clock import now
from trainmon.probes.cpython.frames import CodeObject, Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.masking.names import shown_name
from trainmon.probes.training.modules import Tree
from trainmon.probes.training.tensors import Tensors
from trainmon.probes.training.walk import Modules, Reach, is_module

CallStack = list[tuple[int, CodeObject]]
_MOST_TREES, _MOST_VARIABLES, _MOST_STRANGERS = 64, 512, 256
_HOLDERS = ("list", "tuple", "dict")
_FREE_SEARCHES, _SEARCHING_PART = 12, 0.001
_FREE_SECONDS = 6.0
"""Of CPU, for the free searches together. A very large model takes half of it."""


class Roots:
    def __init__(self, objects: Objects, tensors: Tensors) -> None:
        self._objects, self._tensors = objects, tensors
        self.trees: list[Tree] = []
        self._strangers: set[tuple[int, int]] = set()
        """Modules of no model, such as a loss, by address and type."""
        self._searches, self._searched_for, self._next_search = 0, 0.0, 0.0

    @property
    def has_room(self) -> bool:
        """Without it, a module that is in none of the trees is not looked into."""
        return len(self.trees) < _MOST_TREES and all(each.gap != "size" for each in self.trees)

    def tree_of(self, module: int, stack: CallStack) -> Tree | None:
        if tree := next((each for each in self.trees if module in each.names), None):
            return tree
        key = module, self._objects.kind(module).address
        if key in self._strangers or now() < self._next_search or not self.has_room:
            return None
        if len(self._strangers) > _MOST_STRANGERS:
            self._strangers.clear()
        tree = self.search(module, stack)
        if tree is None or module not in tree.names:
            self._strangers.add(key)
            return None
        return tree

    def search(self, module: int | None, stack: CallStack) -> Tree | None:
        """The largest model that holds `module` or, without one, the largest of all."""
        began = time.thread_time()
        try:
            return self._search(module, stack)
        finally:
            seconds = time.thread_time() - began
            self._searches, self._searched_for = self._searches + 1, self._searched_for + seconds
            # A job that makes modules in each step must not keep us searching.
            if self._searches > _FREE_SEARCHES or self._searched_for > _FREE_SECONDS:
                self._next_search = now() + seconds / _SEARCHING_PART

    def forget_the_changed(self) -> None:
        """They are read again when they next run."""
        if now() >= self._next_search:
            self.trees = [each for each in self.trees if each.is_alive() and each.is_current()]

    def _search(self, module: int | None, stack: CallStack) -> Tree | None:
        objects, modules = self._objects, Modules(self._objects, self._tensors)
        if module and not _may_have_weights(modules, modules.reach(module)):
            return None
        candidates: dict[int, str] = {}
        for name, address in _modules_among(objects, stack):
            if candidates.get(address, "self") == "self":
                candidates[address] = name
        if module:
            candidates.setdefault(module, "self")
        largest = _largest(modules, list(candidates), module)
        if largest is None or not _may_have_weights(modules, largest[1]):
            return None
        root, reach = largest
        tree = Tree(modules, self._tensors, root, reach, candidates[root])
        kept = [each for each in self.trees if each.root not in tree.names and each.is_alive()]
        # A variable that holds a new model has let go of the old one, which may yet be collected.
        held = [
            e
            for e in kept
            if e.variable != tree.variable or e.root in candidates or e.variable == "self"
        ]
        self.trees = [*held, tree]
        return tree


def _largest(modules: Modules, roots: list[int], module: int | None) -> tuple[int, Reach] | None:
    """Of those that hold `module`. One that was not read whole may hold it."""
    largest, most = None, 0
    seen: set[int] = set()
    for root in roots:
        if root in seen:  # It is a part of an earlier one.
            continue
        with suppress(Unreadable):
            reach = modules.reach(root)
            seen |= reach.members
            size = len(reach.members) + reach.unread
            if size > most and (module is None or module in reach.members or reach.unread):
                largest, most = (root, reach), size
    return largest


def _may_have_weights(modules: Modules, reach: Reach) -> bool:
    return bool(reach.unread) or any(modules[e].parameters or modules[e].gap for e in reach.members)


def _modules_among(objects: Objects, stack: CallStack) -> Iterator[tuple[str, int]]:
    for name, address in variables(objects, stack):
        if objects.kind(address).name not in _HOLDERS and not is_module(objects, address):
            continue
        name = shown_name(name)
        held = {name: address}
        with suppress(Unreadable):
            if objects.kind(address).name in ("list", "tuple"):
                items = objects.items(address, _MOST_TREES)
                held = {f"{name}[{index}]": each for index, each in enumerate(items)}
            elif objects.kind(address).name == "dict":
                values = objects.entries(address, {}, _MOST_TREES).values()
                held = {f"{name}[{index}]": each for index, each in enumerate(values)}
        if held and is_module(objects, next(iter(held.values()))):
            yield from (each for each in held.items() if is_module(objects, each[1]))


def variables(objects: Objects, stack: CallStack) -> Iterator[tuple[str, int]]:
    """Locals, the attributes of each `self`, and the user's globals, outermost first."""
    seen: set[int] = set()
    for address, code in stack:
        if code.file.endswith("torch/nn/modules/module.py"):
            return
        found: dict[str, int] = {}
        with suppress(Unreadable):
            scope = Scope(objects, address, code)
            if origin_of(code.file) == "user" and scope.globals not in seen:
                seen.add(scope.globals)
                found |= objects.entries(scope.globals, {})
            found |= {name: scope.variable(name) for name in code.slots}
            if (owner := found.get("self")) and owner not in seen:
                seen.add(owner)
                found = objects.members(owner, {}) | found
        yield from list(found.items())[-_MOST_VARIABLES:]
