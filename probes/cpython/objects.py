"""Reads Python objects, by their addresses, out of a process that goes on changing them.

Any pointer may be stale by the time it is followed. So every object's type is checked, every
length is bounded, and what does not add up raises Unreadable. The address 0 stands for "absent".
"""

import struct
from collections.abc import Callable
from typing import NamedTuple

from trainmon.probes.cpython.layouts import Layout
from trainmon.probes.cpython.memory import Memory, Unreadable, field

_INLINE_VALUES, _MANAGED_DICT, _HEAP_TYPE, _IS_TYPE = 1 << 2, 1 << 4, 1 << 9, 1 << 31
_LARGEST_NEVER_FREED = 256
_TYPE_CALL = 128
_MOST_ENTRIES = 50_000
"""Of a dict in which a name is looked up. Twice as many are kept, of all such dicts together."""
_FIRST_ENTRIES = 4096
"""Of one that is listed, which happens again and again. Namespaces are far smaller."""
_MOST_CACHED = 2048
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}


class ObjectType(NamedTuple):
    """A type."""

    name: str
    bases: frozenset[str] = frozenset()
    is_iterator: bool = False
    flags: int = 0
    size: int = 0
    dict_offset: int = 0
    address: int = 0

    @property
    def is_heap_type(self) -> bool:
        """As every class that is written in Python."""
        return bool(self.flags & _HEAP_TYPE)


_GONE = ObjectType("")


class Objects:
    def __init__(self, memory: Memory, layout: Layout) -> None:
        self.memory, self.layout = memory, layout
        self._kinds: dict[int, ObjectType] = {}
        self._indexes: dict[tuple[int, int], dict[str, tuple[int, int]]] = {}

    def kind(self, address: int) -> ObjectType:
        """Nameless where no living object is there."""
        if not address:
            return _GONE
        try:
            references, kind = self.memory.words(address, 2)
            if kind not in self._kinds:
                if len(self._kinds) > _MOST_CACHED:
                    self._kinds.clear()
                self._kinds[kind] = self._read_kind(kind)
        except Unreadable:
            return _GONE
        return self._kinds[kind] if references & 0xFFFFFFFF else _GONE

    def number(self, find: Callable[[], int]) -> int | None:
        """The int or bool that `find` leads to. A rising counter frees each old value, and
        another number may take its place before we look, so two readings must agree."""
        earlier = None
        for _ in range(4):
            if not (address := find()):
                return None
            value = self.integer(address)
            if value is not None and 0 < value <= _LARGEST_NEVER_FREED:
                return value
            if value is not None and earlier is not None and 0 <= value - earlier <= 1:
                return value
            earlier = value
        return None

    def text(self, address: int, longest: int = 4096) -> str:
        _, kind, length, _, state = self.memory.words(address, 5)
        width, compact, is_ascii = state >> 2 & 7, state >> 5 & 1, state >> 6 & 1
        is_text = self.memory.word(kind + 168) >> 28 & 1
        if not (is_text and compact and width in _ENCODINGS and 0 <= length <= longest):
            raise Unreadable
        start = self.layout.ascii_text if is_ascii else self.layout.other_text
        data = self.memory.read(address + start, length * width)
        return data.decode(_ENCODINGS[width], "replace")

    def items(self, address: int, most: int) -> tuple[int, ...]:
        """The first items of a list or tuple."""
        bases = self.kind(address).bases
        if bases.isdisjoint(("list", "tuple")):
            raise Unreadable
        count = min(self.memory.word(address + 16), most)
        if "tuple" in bases:
            return self.memory.words(address + self.layout.tuple_items, count)
        return self.memory.words(self.memory.word(address + 24), count) if count else ()

    def length(self, address: int) -> int:
        """Of a dict, a list or a tuple."""
        if self.kind(address).bases.isdisjoint(("dict", "list", "tuple")):
            raise Unreadable
        return self.memory.word(address + 16)

    def item(self, dictionary: int, name: str) -> int:
        if self.kind(dictionary).name != "dict":
            return 0
        keys, values = self.memory.words(dictionary + 32, 2)
        return self._value(keys, values, name)

    def values(self, dictionary: int, most: int) -> list[int]:
        """The first values of a dict, whatever its keys. Not of an instance's attributes."""
        if "dict" not in self.kind(dictionary).bases:
            return []
        keys, apart = self.memory.words(dictionary + 32, 2)
        first, count, stride = self._entries(keys)
        if apart or not count:
            return []
        entries = self.memory.words(first, (min(count, most) - 1) * stride + 2)
        return list(filter(None, entries[1::stride]))

    def attribute(self, address: int, path: str) -> int:
        """Follows a dotted path through instances and modules. Properties are not run."""
        for name in path.split("."):
            keys, values = self._storage(address)
            address = self._value(keys, values, name) if keys else 0
        return address

    def number_at(self, address: int, path: str) -> int | None:
        owner, _, name = path.rpartition(".")
        keys, values = self._storage(self.attribute(address, owner) if owner else address)
        return self.number(lambda: self._value(keys, values, name)) if keys else None

    def attributes(self, address: int, most: int) -> list[int]:
        keys, values = self._storage(address)
        names = list(self._index(*self._entries(keys)))[:most] if keys else []
        return [self._value(keys, values, name) for name in names]

    def entries(
        self, dictionary: int, texts: dict[int, str], most: int = _FIRST_ENTRIES
    ) -> dict[str, int]:
        """A dict's first entries that have strings as keys, in one read.

        `texts` keeps the keys by address, for a pass over many dicts that share them.
        """
        if "dict" not in self.kind(dictionary).bases:
            raise Unreadable
        size, _, keys, values = self.memory.words(dictionary + 16, 4)
        return self._table(keys, values, texts, most) if size else {}

    def members(self, address: int, texts: dict[int, str]) -> dict[str, int]:
        """An instance's attributes, as `entries`."""
        keys, values = self._storage(address)
        return self._table(keys, values, texts, _FIRST_ENTRIES) if keys else {}

    def class_attribute(self, address: int, name: str) -> int:
        return next(filter(None, (self.item(each, name) for each in self.classes(address))), 0)

    def classes(self, address: int) -> list[int]:
        """The dicts of an instance's class and of its bases, in the order of resolution."""
        order = self.memory.word(self.kind(address).address + 344)
        return [self.memory.word(base + 264) for base in self.items(order, 32)]

    def is_callable(self, address: int) -> bool:
        kind = self.kind(address)
        return bool(kind.name and self.memory.word(kind.address + _TYPE_CALL))

    def real(self, address: int) -> float | None:
        """A float, which includes NumPy's float64."""
        if "float" not in self.kind(address).bases:
            return None
        return float(struct.unpack("<d", self.memory.read(address + 16, 8))[0])

    def flag(self, address: int) -> bool | None:
        return bool(self.integer(address)) if self.kind(address).name == "bool" else None

    def _table(self, keys: int, values: int, texts: dict[int, str], most: int) -> dict[str, int]:
        first, count, stride = self._entries(keys)
        if (count := min(count, most)) <= 0:
            return {}
        words = self.memory.words(first, (count - 1) * stride + 2)
        held = words[1::stride]
        if values:
            held = self.memory.words(values + self.layout.values_header, count)
        found = {}
        for key, value in zip(words[::stride], held, strict=True):
            if key and value:
                if key not in texts:
                    try:
                        texts[key] = self.text(key)
                    except Unreadable:
                        continue  # Not a string.
                found[texts[key]] = value
        return found

    def integer(self, address: int) -> int | None:
        """One that stays as it is. `number` is for those that change."""
        if self.kind(address).name not in ("int", "bool"):
            return None
        size, digits = self.memory.words(address + 16, 2)
        if self.layout.tagged_int_size:
            size = (size >> 3) * (1 - (size & 3))
        if abs(size) > 2:
            return None
        low, high = digits & 0x3FFFFFFF, digits >> 32 & 0x3FFFFFFF
        return (0, low, low + (high << 30))[abs(size)] * (-1 if size < 0 else 1)

    def _read_kind(self, address: int) -> ObjectType:
        data = self.memory.read(address, 352)
        if not self.memory.word(field(data, 8) + 168) & _IS_TYPE:
            raise Unreadable
        flags, order = field(data, 168), field(data, 344)
        first = order + self.layout.tuple_items
        bases = self.memory.words(first, min(self.memory.word(order + 16), 32))
        is_iterator = bool(field(data, 224))
        if is_iterator and flags & _HEAP_TYPE:  # Every class fills the slot.
            dicts = filter(None, (self.memory.word(base + 264) for base in bases))
            is_iterator = any(self.item(each, "__next__") for each in dicts)
        names = frozenset(map(self._name, bases))
        size, dict_offset = field(data, 32), field(data, 288)
        return ObjectType(
            self._name(address), names, is_iterator, flags, size, dict_offset, address
        )

    def _name(self, kind: int) -> str:
        name = self.memory.read(self.memory.word(kind + 24), 48).partition(b"\0")[0]
        return name.decode(errors="replace")

    def _storage(self, address: int) -> tuple[int, int]:
        """An instance's keys and, if its class shares them, its own array of values."""
        kind, managed, word = self.kind(address), self.layout.managed_dict, self.memory.word
        values = dictionary = 0
        if not (managed and kind.flags & _MANAGED_DICT):
            dictionary = word(address + kind.dict_offset) if kind.dict_offset > 0 else 0
        elif managed == "two pointers":
            values, dictionary = self.memory.words(address - 32, 2)
        elif managed == "tagged pointer":
            either = word(address - 24)
            values, dictionary = (either + 1, 0) if either & 1 else (0, either)
        elif kind.flags & _INLINE_VALUES and self.memory.read(address + kind.size, 4)[3]:
            values = address + kind.size
        else:
            dictionary = word(address - 24)
        if values:
            return word(kind.address + self.layout.type_shared_keys), values
        if self.kind(dictionary).name != "dict":
            return 0, 0
        keys, values = self.memory.words(dictionary + 32, 2)
        return keys, values

    def _entries(self, keys: int) -> tuple[int, int, int]:
        """Where the first key lies, how many there are, and the words from one to the next."""
        data = self.memory.read(keys, 40)
        if not self.layout.keys_have_kinds:
            size = field(data, 8)
            width = 1 if size <= 0xFF else 2 if size <= 0xFFFF else 4
            return keys + 48 + size * width, field(data, 32), 3
        first = keys + 32 + (1 << data[9])
        return (first, field(data, 24), 2) if data[10] else (first + 8, field(data, 24), 3)

    def _index(self, first: int, count: int, stride: int) -> dict[str, tuple[int, int]]:
        """Each name's position and address. Entries are only ever added, so it can be kept."""
        if not count:  # All empty dicts share keys that have no room for an entry.
            return {}
        if (first, count) not in self._indexes:
            if count > _MOST_ENTRIES:
                raise Unreadable
            held = count + sum(length for _, length in self._indexes)
            if len(self._indexes) > _MOST_CACHED // 8 or held > 2 * _MOST_ENTRIES:
                self._indexes.clear()
            keys = self.memory.words(first, max(0, count * stride - 1))[::stride]
            index = {}
            for position, key in enumerate(keys):
                try:
                    index[self.text(key)] = position, key
                except Unreadable:
                    continue  # Deleted, or not a string.
            self._indexes[first, count] = index
        return self._indexes[first, count]

    def _value(self, keys: int, values: int, name: str) -> int:
        first, count, stride = self._entries(keys)
        position, key = self._index(first, count, stride).get(name, (0, 0))
        if not key:
            return 0
        key_now, value = self.memory.words(first + 8 * stride * position, 2)
        if key_now != key:  # Another table has taken this one's place.
            del self._indexes[first, count]
            raise Unreadable
        if values:
            return self.memory.word(values + self.layout.values_header + 8 * position)
        return value
