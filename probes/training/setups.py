"""Reads how the job is set up: a framework's options, the data set, and the loop's intervals."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from trainmon.frameworks.catalogue import CALLS, OPTIONS, declared_for
from trainmon.origin import origin_of
from trainmon.probes.clock import now
from trainmon.probes.cpython.frames import CodeObject, Frames, Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.masking.names import is_harmless_name
from trainmon.probes.source.guards import Guard, path_of, value_of
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.training.construction import Construction
from trainmon.probes.training.feeds import Feeds
from trainmon.probes.training.optimizers import FUSABLE
from trainmon.probes.training.paths import follow, number_at, scalar_at
from trainmon.probes.training.reach import names_in
from trainmon.probes.training.roots import CallStack
from trainmon.probes.training.tensors import Tensors
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.setup import Interval, Option, Scalar, Setup

_READ_EVERY = 300.0  # Seconds. Settings seldom change while a job runs.
_WAITS_FOR_A_STEP = 3.0  # Seconds. On a GPU, backward may be too brief ever to be caught.
_MOST_INTERVALS = 32
_RAREST = 10**9  # A larger number is no interval, and might be anything.


class Moment(NamedTuple):
    """A stack in the training loop."""

    stack: CallStack
    loader: int
    """The iterator that its innermost loop over a DataLoader takes batches from."""
    is_learning: bool
    """It is in backward or the optimizer, so that this is surely no validation's loader."""


class SetupReader:
    def __init__(self, frames: Frames, tensors: Tensors, source: SourceReader) -> None:
        self._frames, self._objects, self._source = frames, frames.objects, source
        self._feeds = Feeds(frames, tensors)
        self._setup = Setup()
        self._construction: Construction | None = None
        self._intervals: dict[Frame, Interval] = {}
        self._searched: set[tuple[str, int]] = set()
        """The functions whose intervals have been read."""
        self._due = now()

    def look(self, moment: Moment) -> Setup | None:
        """None if nothing is new. Most looks cost a lookup for each of the user's frames."""
        before = self._setup
        with suppress(Unreadable):
            if now() >= self._due + (0.0 if moment.is_learning else _WAITS_FOR_A_STEP):
                self._read_all(moment)
            self._read_intervals(moment.stack)
        return None if self._setup is before else self._setup

    def _read_all(self, moment: Moment) -> None:
        self._due = now() + _WAITS_FOR_A_STEP  # In case that this one is torn.
        built = self._construction = Construction(self._frames, moment.stack, self._source)
        lines = {name: built.line_that_builds(name) for name in (*CALLS, *FUSABLE)}
        feed = self._setup.feed
        if moment.loader:
            own = (code for _, code in moment.stack if origin_of(code.file) == "user")
            in_the_loop = {name for code in own for name in names_in(self._frames, code.address)}
            feed = self._feeds.read(moment.loader, in_the_loop, built.loader_arguments)
        self._setup = replace(
            self._setup,
            options=dict(self._options(moment.stack)),
            feed=feed,
            built_at={name: line for name, line in lines.items() if line},
            counts_validations=built.options.counts_validations(),
        )
        self._searched.clear()
        # A loop that calls `next` may not have shown its loader yet.
        self._due = now() + (_READ_EVERY if moment.is_learning and feed else _READ_EVERY / 10)

    def _options(self, stack: CallStack) -> Iterator[tuple[str, Scalar]]:
        found: set[str] = set()
        for address, code in stack:
            for name, path in (declared_for(code.file, OPTIONS) or {}).items():
                with suppress(Unreadable):
                    if name not in found:
                        at = follow(self._objects, Scope(self._objects, address, code), path)
                        yield name, scalar_at(self._objects, at)
                        found.add(name)

    def _read_intervals(self, stack: CallStack) -> None:
        """A callback's are read when a stack first passes through it."""
        for address, code in stack if self._construction else ():
            key = code.file, code.first_line
            if key not in self._searched and origin_of(code.file) == "user":
                scope = Scope(self._objects, address, code)
                for guard in self._guards_of(code, scope.line):
                    self._add(scope, guard)
                self._searched.add(key)

    def _guards_of(self, code: CodeObject, line: int) -> Iterator[Guard]:
        guards = self._source.builders(code.file).guards
        return (each for each in guards if each.function == code.name and line in each.span)

    def _add(self, scope: Scope, guard: Guard) -> None:
        number = partial(number_at, self._objects, scope)
        every, count = value_of(guard.every, number), value_of(guard.counter, number)
        at = Frame(scope.code.file, guard.line, scope.code.qualified_name)
        has_room = at in self._intervals or len(self._intervals) < _MOST_INTERVALS
        if every and 0 < every < _RAREST and has_room:
            count = count if count is not None and 0 <= count < _RAREST else None
            option = self._option(path_of(guard.every), every)
            self._intervals[at] = Interval(at, guard.lines, every, option, count, guard.runs_on)
            self._setup = replace(self._setup, intervals=tuple(self._intervals.values()))

    def _option(self, path: str, value: int) -> Option | None:
        """Failing a flag or a key, the variable itself."""
        if not (path and self._construction):
            return None
        name = path.removeprefix("self.")
        own = Option(name, value, "variable") if is_harmless_name(name) else None
        return self._construction.options.named(path, value) or own


def places_in(setup: Setup | None) -> list[Stack]:
    """The lines whose text advice may show."""
    if setup is None:
        return []
    return [(each,) for each in (*setup.built_at.values(), *(i.at for i in setup.intervals))]
