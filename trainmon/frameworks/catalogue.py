"""Every known framework, and what they declare, gathered by subject."""

import importlib
import pkgutil
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import TypeVar

from trainmon.frameworks import known
from trainmon.frameworks.dialect import Dialect
from trainmon.frameworks.framework import FramesByPhase, Framework
from trainmon.frameworks.pattern import any_found
from trainmon.schema.report import Phase
from trainmon.schema.samples import Stack

T = TypeVar("T")

FRAMEWORKS: tuple[Framework, ...] = tuple(
    importlib.import_module(f"{known.__name__}.{module.name}").FRAMEWORK
    for module in pkgutil.iter_modules(known.__path__)
)


def _rows(*phases: Phase) -> FramesByPhase:
    return {p: tuple(row for each in FRAMEWORKS for row in each.phases.get(p, ())) for p in phases}


OWNING = _rows("checkpoint", "validation", "compile", "data", "logging", "rollout", "generation")
"""A match owns all beneath it: a transform's `forward` is still data loading."""
INNERMOST = _rows("communication", "backward", "optimizer", "forward")
"""The innermost match wins: Lightning runs forward inside the optimizer's `step`."""
COPIES = _rows("transfer")["transfer"]
COMPUTES_LOSS = tuple(row for each in FRAMEWORKS for row in each.computes_loss)
TRAINERS = tuple(row for each in FRAMEWORKS for row in each.trainer)
AWAITS_STORAGE = tuple(row for each in FRAMEWORKS for row in each.awaits_storage)
LAUNCHERS = frozenset(name for each in FRAMEWORKS for name in each.launchers)
SETTING_NAMES = frozenset(name for each in FRAMEWORKS for name in each.setting_names)
CALLS = tuple(name for each in FRAMEWORKS for name in each.calls)
HARMLESS_OPTIONS = frozenset(name for each in FRAMEWORKS for name in each.harmless_options)
LOOPS = {file: loop for each in FRAMEWORKS for file, loop in each.loops.items()}
RUNS = {file: counts for each in FRAMEWORKS for file, counts in each.runs.items()}
WRAPPERS = {name: child for each in FRAMEWORKS for name, child in each.wrappers.items()}
LAYER_LISTS = {name: lists for each in FRAMEWORKS for name, lists in each.layer_lists.items()}
ATTENTION_CHOICES = {each.attention.config: each.attention for each in FRAMEWORKS if each.attention}
(TO_SDPA,) = (each.to_sdpa for each in ATTENTION_CHOICES.values())
"""A reading does not say whose model it is, so only one framework can declare this."""
OPTIONS = {file: paths for each in FRAMEWORKS for file, paths in each.options.items()}
FEEDS = {file: name for each in FRAMEWORKS for file, name in each.feeds.items()}
GENERATORS = {file: read for each in FRAMEWORKS for file, read in each.generators.items()}
SAMPLERS = {file: read for each in FRAMEWORKS for file, read in each.samplers.items()}
BATCH_SIZES = tuple(each.batch_size for each in FRAMEWORKS if each.batch_size)


def declared_for(file: str, table: Mapping[str, T]) -> T | None:
    return next((entry for ending, entry in table.items() if file.endswith(ending)), None)


def trainer_of(stacks: Iterable[Stack]) -> Framework | None:
    """The framework that runs the training loop."""
    trainers = [each for each in FRAMEWORKS if each.trainer]
    return next((f for stack in stacks for f in trainers if any_found(f.trainer, stack)), None)


def dialect_for(trainer: Framework | None, stacks: Collection[Stack]) -> type[Dialect]:
    """The trainer's, and beneath it those of the other frameworks that are in use."""
    others = (f for f in FRAMEWORKS if f.in_use and any(any_found(f.in_use, s) for s in stacks))
    dialects = [each.dialect for each in (trainer, *others) if each]
    # A class must come before its base.
    kept = [d for d in dialects if not any(o is not d and issubclass(o, d) for o in dialects)]
    bases: list[type] = [*dict.fromkeys(kept or [Dialect])]
    return _joined(*bases)


@cache
def _joined(*dialects: type) -> type[Dialect]:
    return type("Joined", dialects, {})


def hidden_loader(stack: Stack) -> Framework | None:
    hidden = (each for each in FRAMEWORKS if each.loads_out_of_sight)
    return next((each for each in hidden if any_found(each.phases["data"], stack)), None)
