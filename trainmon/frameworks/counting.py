"""The ways in which a framework can say where its progress is to be read."""

from collections.abc import Callable
from typing import NamedTuple, Protocol


class Numbers(Protocol):
    """Reads an integer or a flag out of the running job."""

    def __call__(self, path: str, /) -> int | None:
        """`path` is dotted, from a variable of the frame or an attribute of the object."""


class Position(NamedTuple):
    taken: int
    length: int | None = None
    loader: int = 0
    """The DataLoader iterator whose batches these are."""


class LoopObject(NamedTuple):
    """A training loop that keeps its progress in attributes. The paths start in `function`."""

    function: str
    total: str
    """Batches begun since the start."""
    in_epoch: str
    epoch_length: str | None = None
    batches: str | None = None
    """The iterator that the batches come from."""


GeneratorPosition = Callable[[Numbers, Callable[[], Position | None]], Position | None]
"""From a generator's variables and, if it asks, the position of what it loops over."""
SamplerLength = Callable[[Numbers, int], int]
"""From a running sampler's variables and the length of the sampler that it wraps."""
BatchSize = Callable[[Numbers, int], int]
"""What one rank gets, from a batch sampler's attributes and its `batch_size`."""
