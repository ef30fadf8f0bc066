"""The part of a tick that is read from the model's objects. It never holds a tensor's values.

The probe looks closely only now and then, so each tick carries all that the latest looks showed.
"""

from typing import Literal

from msgspec import Struct

from trainmon.schema.model import BatchTensor, Settings

Trait = Literal[
    "convolutions", "sequences", "embeddings", "batch statistics", "sparse", "complex", "sdpa"
]
"""What the model has. `sparse` is sparse gradients, `complex` a parameter of such numbers, and
`sdpa` attention that would compute the same with that."""
Gap = Literal["tensors", "flags", "size", "depth", "packed", "sliced"]
"""What kept a part of the model from being read. Its note in the report says more."""


class PartLooks(Struct, frozen=True, array_like=True):
    name: str
    type: str
    looks: int
    """Those that found the thread in it or in its children."""


class Padding(Struct, frozen=True):
    """Means over looks, so each batch counts by the time that it took."""

    share: float
    deviation: float
    batches: int
    beyond_longest: float
    """The share of positions that lie past the end of their batch's longest row."""
    computed: float
    """The share of forward in layers whose input still has the padded length."""
    source: Literal["mask", "pad value"]


class Tokens(Struct, frozen=True):
    per_batch: float | None
    """Without the padding that could be read."""
    widths: tuple[int, int]
    """The least and the most positions in a row."""
    padding: Padding | None = None


class ModelReading(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    parameters: int | None = None
    trainable_parameters: int | None = None
    dtype: str | None = None
    device: str | None = None
    """Its type alone, such as `cpu` or `cuda`."""
    device_indexes: tuple[int, ...] = ()
    """The N of each `cuda:N` that holds parameters."""
    wrappers: tuple[str, ...] = ()
    traits: tuple[Trait, ...] = ()
    looks: int = 0
    """Those that found a forward pass."""
    checkpointed_looks: int = 0
    parts: tuple[PartLooks, ...] = ()
    inputs: tuple[BatchTensor, ...] = ()
    fixed_shapes: bool | None = None
    tokens: Tokens | None = None
    settings: Settings = Settings()
    can_fuse: bool = False
    """The optimizer is one of torch's that take `fused`."""
    unreadable: tuple[Gap, ...] = ()
