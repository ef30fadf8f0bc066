"""Reads the counters of the loops that a thread is in.

The job's memory also holds tokens and data. Only the numbers and flags chosen here leave it.
"""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from trainmon.frameworks.catalogue import FEEDS, LOOPS, RUNS, declared_for
from trainmon.frameworks.counting import LoopObject, RunCount
from trainmon.origin import origin_of
from trainmon.probes.cpython.frames import CodeObject, Frames, Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.source.syntax import LoopHeader
from trainmon.probes.training.environments import Environments
from trainmon.probes.training.iterators import Iterators, start_of
from trainmon.probes.training.loaders import Loaders
from trainmon.probes.training.paths import number_at
from trainmon.probes.training.tensors import Tensors
from trainmon.probes.training.updates import count_in
from trainmon.schema.pace import Loader
from trainmon.schema.progress import STEP_NAMES, LoopCounter

_PARSE_TIME = 0.4
_MOST_LOADERS = 3
_LARGEST = 1 << 48


@dataclass
class ThreadLoops:
    """What the loops of one thread show."""

    counters: list[LoopCounter] = field(default_factory=list)
    """Outermost first. `data` is still an address here, and `caller` a hash."""
    of_the_run: list[LoopCounter] = field(default_factory=list)
    trains: bool = False
    requesting: list[Scope] = field(default_factory=list)
    """The frames from the innermost loop that makes requests inwards."""
    loader: int = 0
    """The iterator of the innermost loop over a DataLoader."""


class Counters:
    def __init__(self, frames: Frames, source: SourceReader, tensors: Tensors) -> None:
        self._objects, self._source, self._tensors = frames.objects, source, tensors
        self._environments = Environments(frames.objects, tensors)
        self._iterators = Iterators(frames, self._headers_at)
        self._parse_until = 0.0
        self._loaders = Loaders(frames, self._iterators)

    def of_stack(self, stack: list[tuple[int, CodeObject]], thorough: bool) -> ThreadLoops:
        """Parsing every library that the job passes through would leave no time to poll. So only
        a `thorough` reading parses any, from the outside in, where the training loop is.
        """
        self._parse_until = time.thread_time() + _PARSE_TIME if thorough else 0.0
        found: dict[tuple[object, ...], LoopCounter] = {}
        loops, importing, caller = ThreadLoops(), False, 0
        for address, code in stack:
            # An import passes through hundreds of libraries, but a script may train in one.
            importing |= "importlib._bootstrap" in code.file
            if origin_of(code.file) == "user" or (
                origin_of(code.file) == "library" and not importing
            ):
                with suppress(Unreadable):
                    scope = Scope(self._objects, address, code)
                    for each in self._of_frame(scope, loops):
                        if abs(each.value) < _LARGEST:
                            key = each.file, each.line, each.name, each.data, each.loader
                            found.setdefault(key, replace(each, caller=caller))
                    caller = hash((caller, code.file, scope.line))
        loops.counters, loops.loader = list(found.values()), self._loaders.take_latest()
        return loops

    def _headers_at(self, path: str, line: int) -> list[LoopHeader] | None:
        may_parse = self._parse_until > 0 and time.thread_time() < self._parse_until
        return self._source.headers_at(path, line, may_parse)

    def _of_frame(self, scope: Scope, loops: ThreadLoops) -> Iterator[LoopCounter]:
        code = scope.code
        for count in declared_for(code.file, RUNS) or ():
            if code.name == count.function:
                loops.trains = True
                # The outermost counts: an Ignite evaluator runs within the trainer.
                if all(each.kind != count.kind for each in loops.of_the_run):
                    loops.of_the_run += self._of_the_run(scope, count)
        if (loop := declared_for(code.file, LOOPS)) and code.name == loop.function:
            yield from self._of_loop_object(scope, loop)
            return
        headers = self._headers_at(code.file, scope.line)
        loops.trains |= any(each.loop.trains for each in headers or ())
        if any(each.loop.does == "requests" and not each.loop.trains for each in headers or ()):
            loops.requesting = [scope]
        elif loops.requesting:
            loops.requesting.append(scope)
        if headers is None:
            yield from self._without_source(scope)
            return
        if code.name.endswith(("comp>", "<genexpr>", "<lambda>")):
            headers = [each for each in headers[-1:] if each.is_expression]
        iterators = scope.iterators(sum(each.iterators for each in headers))
        for header in headers:
            own, iterators = iterators[: header.iterators], iterators[header.iterators :]
            yield from self._of_loop(scope, header, own)

    def _of_loop(
        self, scope: Scope, header: LoopHeader, iterators: list[int]
    ) -> Iterator[LoopCounter]:
        counter = partial(LoopCounter, scope.code.file, scope.code.name, line=header.loop.line)
        start = start_of(header, scope)
        if header.rollout:
            counter = partial(counter, environments=self._environments.count(scope, header.rollout))
            filled = scope.variable(header.rollout.collected) if header.rollout.collected else 0
            if self._objects.kind(filled).name == "list":
                yield counter("<list>", self._objects.memory.word(filled + 16), kind="collected")
        positions = [self._iterators.position(each, start) for each in iterators]
        first = positions[0] if positions else None
        if first:
            lengths = [(each and each.length) or 0 for each in positions]
            own = counter("", first.taken, kind="iterator", length=math.prod(lengths) or None)
            if first.loader:
                yield self._with_loader(own, first.loader)
            else:
                began = start if first.start is None else first.start
                yield replace(own, skipped=_skipped(began or 0, header))
        for name in header.loop.tallies:
            if (value := scope.number(name)) is not None:
                yield counter(name, value)
        if first and first.loader:
            return
        declared = declared_for(scope.code.file, FEEDS)
        feeds = [*map(scope.variable, [declared] if declared else header.feeds)]
        feeds += iterators[:1]
        loaders = set().union(*map(self._iterators.loaders_behind, filter(None, feeds)))
        for at in filter(None, map(self._iterators.position, sorted(loaders)[:_MOST_LOADERS])):
            yield self._with_loader(counter("<loader>", at.taken, kind="loader"), at.loader)

    def _of_loop_object(self, scope: Scope, loop: LoopObject) -> Iterator[LoopCounter]:
        counter = partial(
            LoopCounter, scope.code.file, scope.code.name, kind="framework", learns=True
        )
        if (current := scope.number(loop.in_epoch)) is None:
            return
        if (total := scope.number(loop.total)) is None:
            total = count_in(self._tensors, scope.variable(loop.total))
        if total is not None:
            yield counter("total", total)
        length = next(filter(None, map(scope.number, loop.epoch_length)), None)
        batches = loop.batches
        loaders = self._iterators.loaders_behind(scope.variable(batches)) if batches else set()
        arguments = self._loaders.describe(*loaders).arguments if len(loaders) == 1 else None
        if loop.batch_size and (size := scope.number(loop.batch_size)):
            arguments = replace(arguments or Loader(), batch_size=size)
        yield counter("current", current + loop.from_zero, length=length, loader=arguments)

    def _of_the_run(self, scope: Scope, count: RunCount) -> Iterator[LoopCounter]:
        # Only `number_at` goes through a dict, and it takes longer.
        done = scope.number(count.value)
        done = number_at(self._objects, scope, count.value) if done is None else done
        planned = scope.number(count.planned) if count.planned else None
        if done is not None and count.per:
            per = max(1, scope.number(count.per) or 1)
            done, planned = done // per, planned and math.ceil(planned / per)
        if done is not None and 0 <= done < _LARGEST:
            length = planned if planned and 0 < planned < _LARGEST else None
            begun = done + (count.kind == "epochs" and not count.is_begun)
            yield LoopCounter("", "", "trainer", begun, kind=count.kind, length=length)

    def _without_source(self, scope: Scope) -> Iterator[LoopCounter]:
        if origin_of(scope.code.file) != "user" and scope.code.file not in self._source.edited:
            return
        counter = partial(LoopCounter, scope.code.file, scope.code.name)
        for iterator in scope.iterators(4):
            if (at := self._iterators.position(iterator)) and at.loader:
                own = counter("", at.taken, kind="iterator", length=at.length)
                yield self._with_loader(own, at.loader)
        for name in STEP_NAMES:
            in_scope = name in scope.code.slots or scope.code.name == "<module>"
            if in_scope and (value := scope.number(name)) is not None:
                yield counter(name, value)

    def _with_loader(self, counter: LoopCounter, loader: int) -> LoopCounter:
        arguments, length, data_set, repeats = self._loaders.describe(loader)
        if repeats and length and counter.value:
            counter = replace(counter, value=(counter.value - 1) % length + 1)
        return replace(counter, loader=arguments, length=length or counter.length, data=data_set)


def _skipped(start: int, header: LoopHeader) -> int:
    """Far more runs count from 1 than are resumed after exactly one epoch."""
    return 0 if start == 1 else max(0, start - header.counts_from)
