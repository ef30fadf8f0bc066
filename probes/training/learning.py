"""Reads the loss, from host memory alone. A tensor on a GPU is never read."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from trainmon.origin import origin_of
from trainmon.probes.clock import now
from trainmon.probes.cpython.frames import Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.masking.names import is_harmless_name
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.training.paths import follow
from trainmon.probes.training.roots import CallStack
from trainmon.probes.training.tensors import Tensors
from trainmon.schema.learning import LossReading

_LAST = "[-1]"
_DIGITS = 5  # As many as a log prints. More would only make recordings larger.


class LossReader:
    def __init__(self, objects: Objects, tensors: Tensors, source: SourceReader) -> None:
        self._objects, self._tensors, self._source = objects, tensors, source
        self._origin: object = None
        """Where the first reading came from. A job with several losses must not mix them."""
        self._latest: LossReading | None = None

    def read(self, stack: CallStack) -> LossReading | None:
        scalar = partial(scalar_in, self._objects, self._tensors)
        with suppress(Unreadable):
            for origin, name, address in self._candidates(stack):
                # A variable may not have been readable at first, and is better than none.
                is_better = name and self._latest and not self._latest.is_named
                is_wanted = self._origin in (None, origin) or is_better
                if is_wanted and (value := scalar(address)) is not None:
                    self._origin = origin
                    self._latest = self._reading(name, value)
                    return self._latest
        return None

    def _reading(self, name: str | None, value: float) -> LossReading:
        shown = name if name and is_harmless_name(name) else "loss"
        time, before = round(now(), 2), self._latest
        if math.isfinite(value):
            return LossReading(time, shown, float(f"{value:.{_DIGITS}g}"), is_named=bool(name))
        count, since = (before.not_finite, before.since) if before else (0, None)
        return LossReading(time, shown, None, count + 1, since or time, bool(name))

    def _candidates(self, stack: CallStack) -> Iterator[tuple[object, str | None, int]]:
        """The user's variable or its copies, and failing those whatever is being differentiated."""
        objects = self._objects
        for address, code in reversed(stack):
            is_own = origin_of(code.file) == "user"
            if is_own and (names := self._source.builders(code.file).losses.get(code.name)):
                scope = Scope(objects, address, code)
                for path in (names.name, *names.copies):
                    yield (code.file, code.name), names.name, self._at(scope, path)
        for depth, (address, code) in enumerate(stack):
            if depth and code.name == "backward" and code.file.endswith("torch/_tensor.py"):
                caller = Scope(objects, *stack[depth - 1])
                loss = Scope(objects, address, code).variable("self")
                yield (caller.code.file, caller.line), None, loss

    def _at(self, scope: Scope, path: str) -> int:
        objects = self._objects
        address = follow(objects, scope, path.removesuffix(_LAST))
        if not path.endswith(_LAST):
            return address
        if objects.kind(address).name != "list" or not (length := objects.length(address)):
            return 0
        return objects.memory.word(objects.memory.word(address + 24) + 8 * (length - 1))


def scalar_in(objects: Objects, tensors: Tensors, address: int) -> float | None:
    """A float, or the one element of a tensor in host memory."""
    tensor = tensors.read(address)
    if tensor is None:
        return objects.real(address)
    values = tensors.values(tensor) if tensor.elements == 1 else None
    return values[0] if values and (tensor.dtype or "").startswith("float") else None
