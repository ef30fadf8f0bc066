"""Finds the flag or the key of a configuration that gave a variable its value."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

from trainmon.origin import origin_of, package_of
from trainmon.probes.cpython.frames import CodeObject
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.masking.names import is_harmless_name
from trainmon.probes.source.builders import Builders
from trainmon.probes.training.paths import children
from trainmon.probes.training.roots import variables
from trainmon.schema.setup import Option

_Holder = Literal["argparse", "omegaconf", "dataclass", "dict"]
_DEEPEST, _MOST_NUMBERS, _MOST_KEYS = 3, 1000, 300
_PARSE_DATACLASSES = {"tyro", "HfArgumentParser", "draccus", "pyrallis", "jsonargparse"}
"""Each makes the flag `--a.b` of the field `b` within the field `a`."""
_NO_STATE = ("function", "type", "module", "NoneType", "bool", "")
_PATIENCE = re.compile(r"(?i).*(patience|early_?stop).*")


class _Number(NamedTuple):
    keys: tuple[str, ...]
    """From the outermost configuration that holds it."""
    value: int
    holder: _Holder


class ProgramOptions:
    """The whole numbers in the configurations that the user's frames hold."""

    def __init__(
        self, objects: Objects, stack: Sequence[tuple[int, CodeObject]], files: list[Builders]
    ) -> None:
        self._objects, self._files = objects, files
        self._by_hydra = any(package_of(code.file) == "hydra" for _, code in stack)
        own = [each for each in stack if origin_of(each[1].file) == "user"]
        self._variables = list(variables(objects, own))

    def named(self, path: str, value: int | None = None) -> Option | None:
        """The option that a path such as `args.workers` reads. None if several could be meant."""
        wanted = path.split(".")
        found = [each for each in self._numbers if each.keys[-1] == wanted[-1]]
        found = [each for each in found if value in (None, each.value)]
        if len(found) > 1:
            found = [each for each in found if list(each.keys[-2:]) == wanted[-2:]] or found
        options = set(map(self._option, found))
        # A program may copy its flags into a configuration.
        typed = {each for each in options if each and each.given_as != "variable"}
        options = set(typed) or options
        return options.pop() if len(options) == 1 else None

    def counts_validations(self) -> str | None:
        """A plateau scheduler, or whatever is named like early stopping's patience."""
        kind = self._objects.kind
        if any("ReduceLROnPlateau" in kind(each).bases for _, each in self._variables):
            return "ReduceLROnPlateau"
        names = [each.keys[-1] for each in self._numbers if each.value > 0]
        names += (name for name, each in self._variables if kind(each).name not in _NO_STATE)
        return next((n for n in names if _PATIENCE.fullmatch(n) and is_harmless_name(n)), None)

    def _option(self, number: _Number) -> Option | None:
        name, dotted = number.keys[-1], ".".join(number.keys)
        if not all(map(is_harmless_name, number.keys)):
            return None
        if any(name in each.assigned for each in self._files):
            return None
        if number.holder == "argparse":
            flags = {each.flags[name] for each in self._files if name in each.flags}
            flag = flags.pop() if len(flags) == 1 else ""
            return Option(flag, number.value) if flag and is_harmless_name(flag) else None
        if number.holder == "omegaconf" and self._by_hydra:
            return Option(dotted, number.value, "override")
        parses = any(each.imports & _PARSE_DATACLASSES for each in self._files)
        if number.holder == "dataclass" and parses:
            return Option(f"--{dotted}", number.value)
        return Option(dotted, number.value, "variable")

    @cached_property
    def _numbers(self) -> list[_Number]:
        seen: set[int] = set()
        found = (n for _, each in self._variables for n in self._within(each, (), seen))
        return list(islice(found, _MOST_NUMBERS))

    def _within(self, address: int, keys: tuple[str, ...], seen: set[int]) -> Iterator[_Number]:
        """Variables come outermost first, so a nested configuration is met through its parent."""
        objects, held = self._objects, {}
        with suppress(Unreadable):
            holder = self._holder(address)
            if holder and address not in seen and len(keys) < _DEEPEST:
                seen.add(address)
                held = children(objects, address)
        for key, each in held.items():
            if objects.kind(each).name != "int":
                yield from self._within(each, (*keys, key), seen)
            elif holder and (value := objects.integer(each)) is not None:
                yield _Number((*keys, key), value, holder)

    def _holder(self, address: int) -> _Holder | None:
        kind = self._objects.kind(address)
        if "Namespace" in kind.bases:
            return "argparse"
        if "DictConfig" in kind.bases:
            return "omegaconf"
        if "dict" in kind.bases:
            is_small = self._objects.length(address) <= _MOST_KEYS
            return "dict" if is_small else None
        is_own_class = kind.is_heap_type and "type" not in kind.bases
        fields = is_own_class and self._objects.class_attribute(address, "__dataclass_fields__")
        return "dataclass" if fields else None
