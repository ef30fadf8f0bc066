"""What was seen of each counter earlier. Later ticks carry it, as the first leave the window."""

import itertools
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec.structs import replace

from trainmon.schema.progress import LoopCounter

T = TypeVar("T")

_MOST_REMEMBERED = 512  # Many times the loops of a job, and still a few hundred kB.
_MOST_ENDS = 32  # Of so many passes, one was read close to its end.
_MOST_CALLERS = 8  # Training, validation, test and a few more. A layer's loop may have hundreds.


@dataclass
class _Passes:
    latest: int = 0
    ends: deque[int] = field(default_factory=lambda: deque(maxlen=_MOST_ENDS))


@dataclass
class _Data:
    serial: int
    learns: bool = False


@dataclass
class _Callers:
    serials: dict[int, int] = field(default_factory=dict)
    learning: set[int] = field(default_factory=set)

    def serial_of(self, caller: int) -> int:
        """Those beyond the most that are kept share one."""
        if len(self.serials) < _MOST_CALLERS:
            self.serials.setdefault(caller, len(self.serials))
        return self.serials.get(caller, _MOST_CALLERS)


class Histories:
    def __init__(self) -> None:
        self._callers: dict[Hashable, _Callers] = {}
        self._passes: dict[Hashable, _Passes] = {}
        self._data: dict[Hashable, _Data] = {}
        self._serials = itertools.count(1)
        self.has_seen_learning = False
        self.changes = 0
        """How often a counter was new, or began again."""

    def knows_to_learn(self, counter: LoopCounter) -> bool:
        callers = self._callers_of(counter)
        elected = callers.serial_of(counter.caller) in callers.learning
        return elected and self._data_of(counter).learns

    def add(self, counter: LoopCounter, learning: bool) -> LoopCounter:
        """The counter with its history, and with serial numbers for its data set and its caller."""
        callers = self._callers_of(counter)
        caller = callers.serial_of(counter.caller)
        if learning or counter.learns:
            callers.learning.add(caller)
        aside = bool(callers.learning) and caller not in callers.learning
        # Passes are not told apart by their data set, which may be built anew for each.
        key = _key(counter), caller
        self.changes += key not in self._passes
        passes, data = _recall(self._passes, key, _Passes), self._data_of(counter)
        if counter.value < passes.latest:
            passes.ends.append(passes.latest)
            self.changes += 1
        passes.latest = counter.value
        data.learns |= learning or counter.learns
        self.has_seen_learning |= data.learns
        return replace(
            counter,
            data=data.serial,
            learns=data.learns and not aside,
            ended_at=max(passes.ends, default=None),
            caller=caller,
            aside=aside,
        )

    def _callers_of(self, counter: LoopCounter) -> _Callers:
        return _recall(self._callers, (counter.file, counter.function, counter.line), _Callers)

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
