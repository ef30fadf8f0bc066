"""Every known framework, and their frames by phase."""

import importlib
import pkgutil
from collections.abc import Iterable

from trainmon.frameworks import known
from trainmon.frameworks.framework import FramesByPhase, Framework
from trainmon.frameworks.pattern import any_found
from trainmon.schema.report import Phase
from trainmon.schema.samples import Stack

FRAMEWORKS: tuple[Framework, ...] = tuple(
    importlib.import_module(f"{known.__name__}.{module.name}").FRAMEWORK
    for module in pkgutil.iter_modules(known.__path__)
)


def _rows(*phases: Phase) -> FramesByPhase:
    return {p: tuple(row for each in FRAMEWORKS for row in each.phases.get(p, ())) for p in phases}


OWNING = _rows("checkpoint", "validation", "compile", "data", "logging")
"""A match owns all beneath it: a transform's `forward` is still data loading."""
INNERMOST = _rows("communication", "backward", "optimizer", "forward")
"""The innermost match wins: Lightning runs forward inside the optimizer's `step`."""
COMPUTES_LOSS = tuple(row for each in FRAMEWORKS for row in each.computes_loss)


def trainer_of(stacks: Iterable[Stack]) -> Framework | None:
    """The framework that runs the training loop."""
    trainers = [each for each in FRAMEWORKS if each.trainer]
    return next((f for stack in stacks for f in trainers if any_found(f.trainer, stack)), None)


def hidden_loader(stack: Stack) -> Framework | None:
    hidden = (each for each in FRAMEWORKS if each.loads_out_of_sight)
    return next((each for each in hidden if any_found(each.phases["data"], stack)), None)
