"""A DataLoader's arguments and length, from the iterator that a loop takes its batches from."""

from typing import NamedTuple

from msgspec.structs import replace

from trainmon.frameworks.catalogue import BATCH_SIZES, SAMPLERS, declared_for
from trainmon.probes.clock import now
from trainmon.probes.cpython.frames import Frames, Scope
from trainmon.probes.training.iterators import Iterators
from trainmon.schema.pace import Loader

_ITERABLE_DATA_SET = 1
_MOST_KEPT, _MOST_WRAPPERS = 64, 3
_DESCRIPTION_LASTS = 2.0
_GROUPS = frozenset({"list", "tuple", "range", "numpy.ndarray", "Tensor"})


class Described(NamedTuple):
    arguments: Loader
    length: int | None
    data_set: int
    repeats: bool = False
    """Its sampler starts again by itself, so one iterator serves every epoch."""


class Loaders:
    def __init__(self, frames: Frames, iterators: Iterators) -> None:
        self._frames, self._objects, self._iterators = frames, frames.objects, iterators
        self._known: dict[tuple[int, int], tuple[float, Described]] = {}
        self._grouping: dict[int, bool] = {}
        """By batch sampler, which can be read only while it runs."""
        self._latest = 0

    def take_latest(self) -> int:
        """The iterator that was last described, if one was since the call before."""
        latest, self._latest = self._latest, 0
        return latest

    def describe(self, iterator: int) -> Described:
        self._latest = iterator
        # Another loader's iterator may get this one's address, but not its sampler.
        key = iterator, self._objects.attribute(iterator, "_index_sampler")
        until, known = self._known.get(key, (0.0, None))
        if known and now() < until:
            return known
        if len(self._known) > _MOST_KEPT:
            self._known.clear()
        if len(self._grouping) > _MOST_KEPT:
            self._grouping.clear()
        iterable = self._objects.number_at(iterator, "_dataset_kind") == _ITERABLE_DATA_SET
        length = None if iterable else self._length(iterator) or (known and known.length) or None
        sampler, repeats = self._unwrapped(self._objects.attribute(iterator, "_sampler_iter"))
        arguments = self._arguments(iterator, sampler, known and known.arguments.batch_size)
        if arguments.batch_size == 1 and self._draws_groups(key[1], sampler):
            arguments = replace(arguments, batch_size=None)
        data_set = self._objects.attribute(iterator, "_dataset")
        found = Described(arguments, length, data_set, repeats or bool(known and known.repeats))
        # A sampler that has not begun does not know its length yet.
        self._known[key] = now() + (_DESCRIPTION_LASTS if length or iterable else 0.0), found
        return found

    def _arguments(self, iterator: int, sampler: Scope | None, earlier: int | None) -> Loader:
        def number(path: str) -> int | None:
            return self._objects.number_at(iterator, path)

        def flag(path: str) -> bool | None:
            return None if (value := number(path)) is None else bool(value)

        batch_size = number("_index_sampler.batch_size") if flag("_auto_collation") else None
        wrapped = None
        if not batch_size and flag("_auto_collation"):
            wrapped = (sampler and sampler.number("self.batch_size")) or earlier
        for of_one_rank in BATCH_SIZES:
            if batch_size:
                batch_size = of_one_rank(lambda path: number(f"_index_sampler.{path}"), batch_size)
        workers = number("_num_workers")
        return Loader(
            batch_size=batch_size or wrapped,
            num_workers=workers,
            persistent_workers=flag("_persistent_workers"),
            pin_memory=flag("_pin_memory"),
            prefetch_factor=number("_prefetch_factor") if workers else None,
        )

    def _draws_groups(self, batch_sampler: int, running: Scope | None) -> bool:
        """Whether each index is a whole batch of them, which the data set then puts together."""
        objects = self._objects
        drawn = running.variable("batch") if running and "batch" in running.code.slots else 0
        if objects.kind(drawn).name == "list" and (indices := objects.items(drawn, 1)):
            self._grouping[batch_sampler] = objects.kind(indices[0]).name in _GROUPS
        return self._grouping.get(batch_sampler, False)

    def _length(self, iterator: int) -> int | None:
        """We cannot call `len`, but the running sampler has done so."""
        objects = self._objects
        sampler = objects.attribute(iterator, "_sampler_iter")
        if objects.kind(sampler).name == "generator" and not self._frames.of_generator(sampler):
            # It has run out, so the workers have been sent every batch.
            return objects.number_at(iterator, "_send_idx")
        return self._yields(sampler, 0)

    def _yields(self, sampler: int, depth: int) -> int | None:
        if depth < 4 + _MOST_WRAPPERS and self._objects.kind(sampler).name == "generator":
            scope = self._frames.of_generator(sampler)
            if scope and scope.code.file.endswith("torch/utils/data/sampler.py"):
                return self._of_torch(scope, depth + 1)
            if scope and (length_of := declared_for(scope.code.file, SAMPLERS)):
                whole = self._yields(self._wrapped_by(scope), depth + 1)
                return whole and length_of(scope.number, whole)
            if scope and (inner := self._passed_on(scope)):
                return self._yields(inner, depth + 1)
        position = self._iterators.position(sampler, 0)
        return position.length if position else None

    def _unwrapped(self, sampler: int) -> tuple[Scope | None, bool]:
        """The running sampler inside any that only pass its batches on, and whether one repeats."""
        repeats = False
        for _ in range(_MOST_WRAPPERS):
            is_generator = self._objects.kind(sampler).name == "generator"
            scope = self._frames.of_generator(sampler) if is_generator else None
            if scope is None or not (sampler := self._passed_on(scope)):
                return scope, repeats
            repeats |= any(each.loop.endless for each in self._iterators.headers_in(scope) or ())
        return None, repeats

    def _passed_on(self, sampler: Scope) -> int:
        """The sampler whose items this one yields, one for one."""
        if (headers := self._iterators.headers_in(sampler)) is None:
            return 0
        loops = [each for each in headers if not each.loop.endless]
        if loops and not (len(loops) == 1 and loops[0].yields):
            return 0
        # A `yield from` keeps its iterator above those of the loops around it.
        count = sum(each.iterators for each in headers) + (not loops)
        inner = sampler.iterators(count)[count - 1 :]
        return inner[0] if inner and self._objects.kind(inner[0]).name == "generator" else 0

    def _of_torch(self, scope: Scope, depth: int) -> int | None:
        inner = scope.variable("sampler_iter") or next(iter(scope.iterators(1)), 0)
        if size := scope.number("self.batch_size"):
            samples = self._yields(inner, depth)
            return (
                samples and (samples + (0 if scope.number("self.drop_last") else size - 1)) // size
            )
        counts = map(scope.number, ("self._num_samples", "self.num_samples"))
        whole = scope.number("n") if "n" in scope.code.slots else None
        return next(filter(None, counts), None) or whole or self._yields(inner, depth)

    def _wrapped_by(self, sampler: Scope) -> int:
        inner = next(iter(sampler.iterators(1)), 0)
        numbered = self._objects.kind(inner).name == "enumerate"
        return self._objects.memory.word(inner + 24) if numbered else inner
