"""Reads how the job is set up: a framework's options, the data set, and the loop's intervals."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from trainmon.frameworks.catalogue import CALLS, OPTIONS, declared_for
from trainmon.origin import origin_of
from trainmon.probes.clock import now
from trainmon.probes.cpython.frames import Frames, Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.masking.names import is_harmless_name
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.training.construction import Construction
from trainmon.probes.training.feeds import Feeds
from trainmon.probes.training.intervals import Intervals
from trainmon.probes.training.optimizers import FUSABLE
from trainmon.probes.training.paths import follow, scalar_at
from trainmon.probes.training.reach import names_in
from trainmon.probes.training.roots import CallStack
from trainmon.probes.training.tensors import Tensors
from trainmon.schema.samples import Stack
from trainmon.schema.setup import Option, Scalar, Setup

_READ_EVERY = 300.0  # Seconds. Settings seldom change while a job runs.
_WAITS_FOR_A_STEP = 3.0  # Seconds. On a GPU, backward may be too brief ever to be caught.
_FIRST_COUNTS, _RAREST_COUNTS = 1.0, 10.0  # Seconds apart. A live window must hold a few.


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
        self._intervals = Intervals(frames, source, self._option)
        self._due = self._counts_due = self._began = now()

    def look(self, moment: Moment) -> Setup | None:
        """None if nothing is new. Most looks cost a lookup for each of the user's frames."""
        before = self._setup
        with suppress(Unreadable):
            if now() >= self._due + (0.0 if moment.is_learning else _WAITS_FOR_A_STEP):
                self._read_all(moment)
        counts = now() >= self._counts_due
        if self._construction and self._intervals.look(moment.stack, counts):
            self._setup = replace(self._setup, intervals=self._intervals.latest)
        if counts:
            rest = min(_RAREST_COUNTS, max(_FIRST_COUNTS, (now() - self._began) / 3))
            self._counts_due = now() + rest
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
        self._intervals.forget()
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
