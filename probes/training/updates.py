"""Finds the job's optimizers, and reads how many updates each has made."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from trainmon.origin import origin_of
from trainmon.probes.clock import now
from trainmon.probes.cpython.frames import CodeObject, Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.training.learning import scalar_in
from trainmon.probes.training.tensors import Tensors
from trainmon.schema.progress import LoopCounter, UpdateSource

_MOST_OPTIMIZERS, _MOST_VARIABLES, _MOST_PARAMETERS = 3, 400, 4096
_FIRST_SEARCHES_EVERY, _LATER_SEARCHES_EVERY, _PLACE_LASTS = 1.0, 60.0, 5.0
_HELD_AT = ("optimizer", "optim", "opt", "policy.optimizer", "critic.optimizer")
_SCALERS_AT = ("scaler", "_scaler", "grad_scaler")
_SCHEDULERS = frozenset({"LRScheduler", "_LRScheduler"})
_Stack = list[tuple[int, CodeObject]]
_Place = tuple[UpdateSource, Callable[[], int | None]]


@dataclass
class _Optimizer:
    serial: int
    scheduler: int = 0
    place: _Place | None = None
    placed_until: float = 0.0


class Updates:
    def __init__(self, objects: Objects, tensors: Tensors) -> None:
        self._objects, self._tensors = objects, tensors
        self._found: dict[int, _Optimizer] = {}
        self._serials = itertools.count(1)
        self._scales = False
        self._next_search, self._search_every = 0.0, _FIRST_SEARCHES_EVERY

    def look_in(self, stacks: list[_Stack]) -> None:
        """An optimizer's own `step` may be too brief to be caught, so variables are searched."""
        frames = [each for stack in stacks for each in stack]
        for address, code in frames:
            if code.name == "wrapper" and code.file.endswith("torch/optim/optimizer.py"):
                with suppress(Unreadable):
                    self._add(Scope(self._objects, address, code).variable("self"), at_work=True)
        if now() >= self._next_search:
            self._next_search = now() + self._search_every
            self._search_every = min(_LATER_SEARCHES_EVERY, 1.5 * self._search_every)
            for variable in itertools.islice(self._variables(frames), _MOST_VARIABLES):
                with suppress(Unreadable):
                    self._search(variable)

    def counters(self) -> Iterator[LoopCounter]:
        for address, each in list(self._found.items()):
            with suppress(Unreadable):
                if now() >= each.placed_until:
                    if not self._is_optimizer(address):
                        del self._found[address]
                        continue
                    each.place = self._place(address, each.scheduler)
                    each.placed_until = now() + _PLACE_LASTS
                if each.place and (count := each.place[1]()) is not None and count >= 0:
                    if not count:  # The first update makes the state that holds the count.
                        each.placed_until = 0.0
                    name = each.place[0]
                    yield LoopCounter("", "", name, count, kind="optimizer", data=each.serial)

    def learning_rate(self) -> float | None:
        """That of the first optimizer's first group."""
        objects = self._objects
        for address in list(self._found)[:1]:
            with suppress(Unreadable):
                for group in objects.items(objects.attribute(address, "param_groups"), 1):
                    rate = scalar_in(objects, self._tensors, objects.item(group, "lr"))
                    return (
                        float(f"{rate:.4g}") if rate is not None and math.isfinite(rate) else None
                    )
        return None

    def _variables(self, frames: _Stack) -> Iterator[int]:
        modules: dict[int, None] = {}
        for address, code in frames:
            if origin_of(code.file) in ("user", "library"):
                with suppress(Unreadable):
                    scope = Scope(self._objects, address, code)
                    yield from filter(None, scope.locals)
                    if origin_of(code.file) == "user":
                        modules[scope.globals] = None
        for module in reversed(modules):
            with suppress(Unreadable):
                yield from reversed(self._objects.values(module, 4 * _MOST_VARIABLES))

    def _search(self, variable: int) -> None:
        objects = self._objects
        if objects.kind(variable).name == "cell":
            variable = objects.memory.word(variable + 16)
        kind = objects.kind(variable)
        if self._is_optimizer(variable):
            self._add(variable)
        elif kind.bases & _SCHEDULERS:
            if found := self._add(objects.attribute(variable, "optimizer")):
                found.scheduler = variable
        elif kind.name not in ("module", "type", "function"):
            for each in (variable, *(objects.attribute(variable, path) for path in _SCALERS_AT)):
                if "GradScaler" in objects.kind(each).bases:
                    self._scales = bool(objects.number_at(each, "_enabled"))
            for path in _HELD_AT:
                self._add(objects.attribute(variable, path))

    def _add(self, address: int, at_work: bool = False) -> _Optimizer | None:
        if self._is_optimizer(inner := self._objects.attribute(address, "optimizer")):
            address = inner  # It was wrapped.
        if address not in self._found and self._is_optimizer(address):
            if len(self._found) < _MOST_OPTIMIZERS or at_work:
                self._found[address] = _Optimizer(next(self._serials))
            if len(self._found) > 2 * _MOST_OPTIMIZERS:
                del self._found[next(iter(self._found))]
        return self._found.get(address)

    def _is_optimizer(self, address: int) -> bool:
        return "Optimizer" in self._objects.kind(address).bases

    def _place(self, optimizer: int, scheduler: int) -> _Place | None:
        objects = self._objects
        if not (groups := objects.attribute(optimizer, "param_groups")):
            return None
        states = objects.values(objects.attribute(optimizer, "state"), 1)
        group = next(iter(objects.items(groups, 1)), 0)
        for holder in (*states, group):
            if self._count_in(holder) is not None:
                return "state", partial(self._count_in, holder)
        if not states and objects.item(group, "betas"):
            return "state", lambda: 0
        fused = objects.number(lambda: objects.item(group, "fused"))
        # A count on a GPU cannot be read, but how often it was changed can. Under a gradient
        # scaler a fused update changes it twice.
        if states and self._tensors.is_tensor(step := objects.item(states[0], "step")):
            return "version", partial(self._version, step, 2 if fused and self._scales else 1)
        # Other optimizers change a parameter several times in one update, and a fused one unseen.
        if "SGD" in objects.kind(optimizer).bases and not fused:
            parameters = objects.items(objects.item(group, "params"), _MOST_PARAMETERS)
            # The last is the least likely to be frozen.
            return ("version", partial(self._version, parameters[-1])) if parameters else None
        if scheduler:
            return "scheduler", partial(objects.number_at, scheduler, "last_epoch")
        return None

    def _count_in(self, state: int) -> int | None:
        step = self._objects.item(state, "step")
        if self._tensors.is_tensor(step):
            return count_in(self._tensors, step)
        return self._objects.number(lambda: self._objects.item(state, "step")) if step else None

    def _version(self, address: int, changes_an_update: int = 1) -> int | None:
        tensor = self._tensors.read(address)
        version = self._tensors.version(tensor) if tensor else None
        return None if version is None else version // changes_an_update


def count_in(tensors: Tensors, address: int) -> int | None:
    """The whole number that a tensor of one element holds, in host memory."""
    tensor = tensors.read(address)
    values = tensors.values(tensor) if tensor and tensor.elements == 1 else None
    return int(values[0]) if values and float(values[0]).is_integer() else None
