"""The ways in which a framework can say where its progress is to be read."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from trainmon.schema.progress import RunKind


class Numbers(Protocol):
    """Reads an integer or a flag out of the running job."""

    def __call__(self, path: str, /) -> int | None:
        """`path` is dotted, from a variable of the frame or an attribute of the object."""


class Position(NamedTuple):
    taken: int
    length: int | None = None
    loader: int = 0
    """The DataLoader iterator whose batches these are."""
    start: int | None = None
    """Of a `range` that remembers it. The variable that it came from may have changed since."""


class LoopObject(NamedTuple):
    """A training loop that keeps its progress in attributes. The paths start in `function`."""

    function: str
    total: str
    """Batches begun since the start."""
    in_epoch: str
    epoch_length: tuple[str, ...] = ()
    """The first that holds a number counts."""
    batches: str | None = None
    """The iterator that the batches come from."""
    batch_size: str | None = None
    """Where the loader does not form the batches itself."""
    from_zero: bool = False
    """`in_epoch` is the index of the batch, and not how many were begun."""


class RunCount(NamedTuple):
    """What a trainer's progress bar counts over the whole run. The paths start in `function`."""

    function: str
    kind: RunKind
    value: str
    planned: str | None = None
    is_begun: bool = False
    """`value` already counts the epoch that is under way."""
    per: str | None = None
    """How many of what `value` and `planned` count make one, as batches make an update."""


GeneratorPosition = Callable[[Numbers, Callable[[], Position | None]], Position | None]
"""From a generator's variables and, if it asks, the position of what it loops over."""
SamplerLength = Callable[[Numbers, int], int]
"""From a running sampler's variables and the length of the sampler that it wraps."""
BatchSize = Callable[[Numbers, int], int]
"""What one rank gets, from a batch sampler's attributes and its `batch_size`."""
