"""How far an iterator has come, seen through the wrappers that pass its items on one for one."""

from collections.abc import Callable, Iterator

from trainmon.frameworks.catalogue import GENERATORS, declared_for
from trainmon.frameworks.counting import Position
from trainmon.probes.clock import now
from trainmon.probes.cpython.frames import Frames, Indexed, Scope
from trainmon.probes.source.syntax import LoopHeader

LOADER_ITERATOR = "_BaseDataLoaderIter"
_DEEPEST = 6
_MOST_VISITED = 24
_SEARCH_LASTS = {False: 0.3, True: 2.0}
_SEQUENCES = ("list_iterator", "tuple_iterator")
_DICTS = ("dict_keyiterator", "dict_valueiterator", "dict_itemiterator")
_WRAPPED_AT = {
    "enumerate": 24,
    "itertools.islice": 16,
    "itertools.cycle": 16,
    "itertools.chain": 24,
}
_SEVERAL_AT = {"zip": 24, "map": 16}


class Iterators:
    def __init__(self, frames: Frames, headers_at: Callable[[str, int], list[LoopHeader] | None]):
        self._frames, self._objects, self._headers_at = frames, frames.objects, headers_at
        self._searched: dict[int, tuple[float, set[int]]] = {}

    def position(self, address: int, start: int | None = None, depth: int = 0) -> Position | None:
        """`start` is the first argument of the loop's `range`, or the second of its `enumerate`."""
        objects, words = self._objects, self._objects.memory.words
        kind = objects.kind(address)
        if depth > _DEEPEST:
            return None
        if LOADER_ITERATOR in kind.bases:
            taken = objects.number_at(address, "_num_yielded")
            return None if taken is None else Position(taken, None, address)
        if kind.name == "range_iterator":
            return self._in_range(address, start)
        if isinstance(address, Indexed) and kind.name in ("list", "tuple"):
            return Position(address.taken, words(address + 16, 1)[0])
        if kind.name in _SEQUENCES:
            taken, sequence = words(address + 16, 2)
            return Position(taken, words(sequence + 16, 1)[0]) if sequence and taken >= 0 else None
        if kind.name in _DICTS:
            length, _, _, left = words(address + 24, 4)
            return Position(length - left, length)
        if kind.name in ("iterator", "itertools.count"):
            taken, _, stride = words(address + 16, 3)
            by_one = kind.name == "iterator" or objects.number(lambda: stride) == 1
            return Position(taken - (start or 0)) if by_one else None
        if kind.name == "generator":
            scope = self._frames.of_generator(address)
            return self._in_generator(scope, depth + 1) if scope else None
        return self._in_wrapper(address, kind.name, start, depth + 1)

    def loaders_behind(self, address: int) -> set[int]:
        """The DataLoader iterators that feed an iterator, whether or not one for one."""
        until, found = self._searched.get(address, (0.0, set()))
        if now() > until or not all(LOADER_ITERATOR in self._objects.kind(i).bases for i in found):
            if len(self._searched) > _MOST_VISITED:
                self._searched.clear()
            found = self._search(address)
            self._searched[address] = now() + _SEARCH_LASTS[bool(found)], found
        return found

    def headers_in(self, scope: Scope) -> list[LoopHeader] | None:
        return self._headers_at(scope.code.file, scope.line)

    def _search(self, address: int) -> set[int]:
        found, seen, waiting = set(), {address}, [address]
        while waiting and len(seen) < _MOST_VISITED:
            address = waiting.pop()
            if LOADER_ITERATOR in self._objects.kind(address).bases:
                found.add(address)
                continue
            fresh = set(self._held_by(address)) - seen
            seen |= fresh
            waiting += fresh
        return found

    def _in_range(self, address: int, start: int | None) -> Position | None:
        if self._objects.layout.range_keeps_start:
            taken, first, _, length = self._objects.memory.words(address + 16, 4)
            return Position(taken, length, start=first)
        following, stride, left = self._objects.memory.words(address + 16, 3)
        if not stride:
            return None
        taken = (following - (start or 0)) // stride
        return Position(taken, None if start is None else taken + left)

    def _in_wrapper(
        self, address: int, name: str, start: int | None, depth: int
    ) -> Position | None:
        if name not in ("enumerate", "itertools.islice", *_SEVERAL_AT):
            return None
        inner = [self.position(each, start, depth) for each in self._wrapped(address, name)]
        known = [each for each in inner if each]
        if name == "enumerate":
            if known and (known[0].length or known[0].loader):
                return known[0]
            return Position(self._objects.memory.word(address + 16) - (start or 0))
        if name == "itertools.islice":
            _, stop, stride, taken = self._objects.memory.words(address + 24, 4)
            lengths = [stop, *(each.length or stop for each in known)]
            return Position(taken, min(lengths) if stop > 0 else None) if stride == 1 else None
        if len(known) == 1:
            return known[0]
        lengths = [each.length for each in known if each.length]
        return Position(known[0].taken, min(lengths, default=None)) if known else None

    def _in_generator(self, scope: Scope, depth: int) -> Position | None:
        file = scope.code.file
        if position_of := declared_for(file, GENERATORS):
            return position_of(
                scope.number, lambda: self.position(next(iter(scope.iterators(1)), 0), None, depth)
            )
        headers = self.headers_in(scope) or []
        if scope.code.name == "<genexpr>":
            headers = headers[-1:]
        count = sum(each.iterators for each in headers)
        iterators = scope.iterators(count)
        if not (headers and headers[-1].yields and headers[-1].iterators == 1):
            return None
        if len(iterators) < count:
            return None
        inner = self.position(iterators[-1], start_of(headers[-1], scope), depth)
        # Within another loop, this one's length is a shard's and not an epoch's.
        return inner and (inner if len(headers) == 1 else inner._replace(length=None))

    def _wrapped(self, address: int, name: str) -> tuple[int, ...]:
        if name in _SEVERAL_AT:
            return self._objects.items(self._objects.memory.word(address + _SEVERAL_AT[name]), 4)
        return (self._objects.memory.word(address + _WRAPPED_AT[name]),)

    def _held_by(self, address: int) -> Iterator[int]:
        objects, name = self._objects, self._objects.kind(address).name
        held: list[int] = []
        if name in _WRAPPED_AT or name in _SEVERAL_AT:
            held += self._wrapped(address, name)
        elif name != "generator":
            held += objects.attributes(address, 24)
        elif scope := self._frames.of_generator(address):
            held += (*scope.iterators(3), *scope.locals[:24])
            for header in self.headers_in(scope) or ():
                held += map(scope.variable, header.feeds)
        for each in held:
            kind = objects.kind(each)
            if kind.is_iterator:
                yield each
            elif kind.name == "list":
                yield from (i for i in objects.items(each, 4) if objects.kind(i).is_iterator)


def start_of(header: LoopHeader, scope: Scope) -> int | None:
    if not isinstance(header.start, str):
        return header.start
    name, _, added = header.start.partition(" + ")
    value = scope.number(name)
    return None if value is None else value + int(added or 0)
