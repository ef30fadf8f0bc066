"""The part of a report that tells how fast the job advances. It is public, like the rest."""

from typing import Literal

from msgspec import Struct

StepSource = Literal["counter", "optimizer", "queue", "cycles"]


class Steps(Struct, frozen=True):
    per_second: float
    source: StepSource
    samples_per_second: float | None = None
    margin: float | None = None
    """Half a 95% interval of `per_second`, from how it varied within the window."""
    accumulation: int | None = None
    """Batches an update."""
    updates_per_second: float | None = None
    environment_steps_per_second: float | None = None
    tokens_per_second: float | None = None


class Loader(Struct, frozen=True):
    """The training DataLoader's arguments."""

    batch_size: int | None = None
    num_workers: int | None = None
    persistent_workers: bool | None = None
    pin_memory: bool | None = None
    prefetch_factor: int | None = None


class Epoch(Struct, frozen=True):
    steps: int
    step: int | None
    seconds: float | None
    seconds_left: float | None
    source: Literal["read", "seen"]


class Run(Struct, frozen=True):
    """The whole run, as its progress bar counts it."""

    epoch: int | None = None
    """The one under way, from 1."""
    epochs: int | None = None
    update: int | None = None
    updates: int | None = None
    seconds_left: float | None = None
    seconds_allowed: float | None = None
    """What is left of the scheduler's limit."""


class ValidationPass(Struct, frozen=True):
    """The one under way, in batches."""

    steps: int
    step: int
    seconds_left: float | None
