"""What was seen of each counter earlier. Later ticks carry it, as the first leave the window."""

import itertools
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec.structs import replace

from trainmon.schema.progress import LoopCounter

T = TypeVar("T")

_MOST_REMEMBERED, _MOST_ENDS = 512, 32


@dataclass
class _Passes:
    latest: int = 0
    ends: deque[int] = field(default_factory=lambda: deque(maxlen=_MOST_ENDS))


@dataclass
class _Data:
    serial: int
    learns: bool = False


class Histories:
    def __init__(self) -> None:
        self._passes: dict[Hashable, _Passes] = {}
        self._data: dict[Hashable, _Data] = {}
        self._serials = itertools.count(1)
        self.has_seen_learning = False
        self.changes = 0
        """How often a counter was new, or began again."""

    def knows_to_learn(self, counter: LoopCounter) -> bool:
        return self._data_of(counter).learns

    def add(self, counter: LoopCounter, learning: bool) -> LoopCounter:
        """The counter with its history, and with a serial number for its data set's address."""
        self.changes += _key(counter) not in self._passes
        # Passes are not told apart by their data set, which may be built anew for each.
        passes, data = _recall(self._passes, _key(counter), _Passes), self._data_of(counter)
        if counter.value < passes.latest:
            passes.ends.append(passes.latest)
            self.changes += 1
        passes.latest = counter.value
        data.learns |= learning or counter.learns
        self.has_seen_learning |= data.learns
        ended_at = max(passes.ends, default=None)
        return replace(counter, data=data.serial, learns=data.learns, ended_at=ended_at)

    def _data_of(self, counter: LoopCounter) -> _Data:
        key = _key(counter), counter.data
        return _recall(self._data, key, lambda: _Data(next(self._serials)))


def _key(counter: LoopCounter) -> Hashable:
    # Two loaders may feed one loop at once.
    feed = counter.data if counter.kind == "loader" else None
    loader = None if counter.kind == "framework" else counter.loader
    return counter.file, counter.line, counter.name, counter.length, loader, feed


def _recall(known: dict[Hashable, T], key: Hashable, new: Callable[[], T]) -> T:
    """Forgets what has gone longest unused."""
    known[key] = known.pop(key) if key in known else new()
    if len(known) > _MOST_REMEMBERED:
        del known[next(iter(known))]
    return known[key]
