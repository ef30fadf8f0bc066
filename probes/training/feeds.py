"""Reads what the training loader's data set is and does, as far as advice depends on it."""

import re
from collections.abc import Iterator
from contextlib import suppress

from trainmon.probes.cpython.frames import Frames
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.masking.patterns import printable
from trainmon.probes.training.reach import INDEXED_BY, Reach, reach_of
from trainmon.probes.training.tensors import Tensors
from trainmon.probes.training.walk import is_module
from trainmon.schema.setup import Feed, FeedTrait, Transform

_DRAWS = re.compile(
    r"(?i)(\w+_)?(rand(om\w*|n|int|perm|range)?(_like)?|rng)"
    r"|(uniform|normal|bernoulli)_?|multinomial|choices?|shuffle|permutation|sample|rvs"
)
"""The names by which Python, NumPy, torch and SciPy draw random numbers."""
_PLACES = re.compile(r"(?i)\w*(device|cuda)")
_HANDLES = {"_io._IOBase", "HLObject", "sqlite3.Connection", "ZipFile", "TarFile", "socket"}
_GENERATORS = re.compile(r"numpy\.random\..*(Generator|RandomState)|torch\._C\.Generator|Random")
_LOADERS_OWN = {"_iterator", "__init__", "__len__", *INDEXED_BY}
_STREAM = 1  # _DatasetKind.Iterable
_MOST_TRANSFORMS, _MOST_MODULES, _DEEPEST = 32, 64, 4


class Feeds:
    def __init__(self, frames: Frames, tensors: Tensors) -> None:
        self._frames, self._objects, self._tensors = frames, frames.objects, tensors

    def read(self, iterator: int, in_the_loop: set[str], arguments: tuple[str, ...] | None) -> Feed:
        """`in_the_loop` are the names that the user's frames around the step use."""
        objects = self._objects
        roots = [objects.attribute(iterator, name) for name in ("_dataset", "_collate_fn")]
        if not roots[0]:
            raise Unreadable
        whole = reach_of(self._frames, roots)
        lists = [steps for each in whole.objects if (steps := self._steps_of(each, 0))]
        steps = _the_one(lists)
        # A long list is not followed to its end, so each transform is looked at by itself.
        others = {step for each in lists for step in each}.difference(steps)
        may_draw = any(self._described(each).is_random is not False for each in others)
        own = reach_of(self._frames, roots, without=steps)
        kinds = [objects.kind(each) for each in own.objects if each not in steps]
        traits: dict[FeedTrait, bool] = {
            "stream": objects.number_at(iterator, "_dataset_kind") == _STREAM,
            "shards": "get_worker_info" in whole.names,
            "random": self._draws(own) or may_draw or not own.is_whole,
            "device": any(map(_PLACES.fullmatch, whole.own_names)) or self._on_a_device(whole),
            # A collator may hold the model only to ask for its special tokens.
            "model": any(map(self._has_parameters, reach_of(self._frames, roots[:1]).objects)),
            "handle": any(each.bases & _HANDLES for each in kinds),
            "generator": any(_GENERATORS.fullmatch(each.name) for each in kinds),
            "changed": self._is_changed(own, in_the_loop),
            "unordered": objects.flag(objects.attribute(iterator, "_in_order")) is False,
            "saves_state": "_StatefulBaseDataLoaderIter" in objects.kind(iterator).bases,
        }
        found = tuple(trait for trait, holds in traits.items() if holds)
        return Feed(found, tuple(map(self._described, steps)), arguments)

    def _steps_of(self, address: int, depth: int) -> list[int]:
        """A list of callables, bare or in a Compose. A container that draws lots is one step."""
        objects, kind = self._objects, self._objects.kind(address)
        if kind.is_heap_type and "Compose" in kind.name and depth < _DEEPEST:
            address = objects.attribute(address, "transforms")
        if objects.kind(address).name not in ("list", "tuple"):
            return []
        items = objects.items(address, _MOST_TRANSFORMS + 1)
        if len(items) > _MOST_TRANSFORMS or not all(map(objects.is_callable, items)):
            return []
        return [step for each in items for step in self._steps_of(each, depth + 1) or [each]]

    def _described(self, step: int) -> Transform:
        reach = reach_of(self._frames, [step])
        is_random = self._draws(reach) or (False if reach.is_whole else None)
        return Transform(printable(self._objects.kind(step).name), is_random)

    def _on_a_device(self, reach: Reach) -> bool:
        tensors = filter(None, map(self._tensors.read, reach.objects))
        return any(each.device not in ("cpu", None) for each in tensors)

    def _has_parameters(self, address: int) -> bool:
        objects, waiting = self._objects, [address]
        with suppress(Unreadable):
            for _ in range(_MOST_MODULES):
                if not (waiting and is_module(objects, module := waiting.pop())):
                    continue
                held = objects.values(objects.attribute(module, "_parameters"), _MOST_MODULES)
                if any(map(self._tensors.is_tensor, held)):
                    return True
                waiting += objects.values(objects.attribute(module, "_modules"), _MOST_MODULES)
        return False

    def _is_changed(self, reach: Reach, in_the_loop: set[str]) -> bool:
        """Whether the loop uses a method of the data set that loading itself does not."""
        others = (in_the_loop | {"set_epoch"}) - reach.names - _LOADERS_OWN
        return any(not others.isdisjoint(self._methods_of(each)) for each in reach.objects)

    def _methods_of(self, address: int) -> Iterator[str]:
        objects = self._objects
        if "Dataset" in objects.kind(address).bases:
            for namespace in filter(None, objects.classes(address)):
                members = objects.entries(namespace, {}).items()
                yield from (name for name, e in members if objects.kind(e).name == "function")

    def _draws(self, reach: Reach) -> bool:
        kinds = (self._objects.kind(each).name for each in reach.objects)
        return any(map(_DRAWS.fullmatch, reach.names)) or any(map(_GENERATORS.fullmatch, kinds))


def _the_one(lists: list[list[int]]) -> list[int]:
    """The list of transforms that holds all the others. With several, their order is unknown."""
    longest = max(lists, key=len, default=[])
    return longest if all(set(each) <= set(longest) for each in lists) else []
