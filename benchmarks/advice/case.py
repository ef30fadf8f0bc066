"""A case: a job, the advice that it gets, and what following that must bring about."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trainmon.schema.model_reading import ModelReading
from trainmon.schema.pace import Loader
from trainmon.schema.progress import LoopCounter
from trainmon.schema.report import Action
from trainmon.schema.samples import Stack
from trainmon.schema.setup import Option, Setup

Json = dict[str, Any]


class Failed(Exception):
    pass


class Seen(NamedTuple):
    """What trainmon's probes read out of the job, and the stacks that it was in."""

    setup: Setup
    loader: Loader | None
    workers_flag: Option | None
    counters: tuple[LoopCounter, ...]
    stack: Stack
    loading: Stack
    model: ModelReading | None = None


class Outcome(NamedTuple):
    """What one training did."""

    samples: dict[str, list[int]]
    """By epoch."""
    pauses: dict[str, list[int]]
    """The steps after which it validated, saved or logged."""
    facts: Json
    checkpoint: str | None


Check = Callable[[Action, Outcome, Outcome], None]
"""From the action, the job as it was, and the job that follows it. It raises Failed."""


@dataclass(frozen=True)
class Case:
    name: str
    advise: Callable[[Seen], Action | None]
    check: Check | None
    """None where no setting is safe, so that none may be offered."""
    arguments: Json = field(default_factory=dict)
    """What the job passes to its library. The action's settings go over these."""
    job: Json = field(default_factory=dict)
    """What else tells this job from the others of its script."""
    effect: str | None = None
    """What the action must own up to."""
    run_length: dict[str, int] | None = None
    """The planned counts that must be read, by kind."""
    parameters: int | None = None
    """Those that must be counted in its model."""
    needs_a_gpu: str | None = None
    """What a CPU cannot show of it."""
