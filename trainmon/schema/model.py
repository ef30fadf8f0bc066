"""What a report says of the model, its batches and its settings. None means unknown."""

from typing import Literal

from msgspec import Struct

Precision = Literal["float64", "float32", "float16", "bfloat16", "mixed"]
"""`mixed` is autocast."""
Implementation = Literal["fused", "foreach", "loop"]


class ModelPart(Struct, frozen=True):
    name: str
    """Dotted, as in `named_modules()`. Its parent is listed too."""
    type: str
    share: float
    """Of the training thread's time in forward, with its children."""
    ms_per_step: float | None


class Model(Struct, frozen=True):
    name: str
    parameters: int | None
    trainable_parameters: int | None
    dtype: str | None
    """That of most parameters, as is `device`."""
    device: str | None
    parts: list[ModelPart]
    """Costliest first, without the root."""
    time_is: Literal["computing", "launching or waiting"] | None = None
    """What the host does in a part. On an accelerator it is never the kernels' time."""
    wrappers: tuple[str, ...] = ()
    """Those that were seen through, outermost first, such as `DistributedDataParallel`."""
    samples: int = 0
    """How many looks at a forward pass the shares rest on."""


class BatchTensor(Struct, frozen=True):
    name: str
    shape: tuple[int, ...]
    dtype: str | None
    device: str | None


class Batch(Struct, frozen=True):
    tensors: list[BatchTensor]
    """As the model last received them."""
    padding: float | None


class Settings(Struct, frozen=True, kw_only=True):
    precision: Precision | None = None
    tf32: bool | None = None
    """For matrix products."""
    compiled: bool | None = None
    attention: str | None = None
    """As Transformers names it: `eager`, `sdpa`, `flash_attention_2`."""
    activation_checkpointing: bool | None = None
    optimizer: str | None = None
    optimizer_implementation: Implementation | None = None
    cudnn_benchmark: bool | None = None
    deterministic: bool | None = None
    threads: int | None = None
    """Those that one operation on the CPU may use."""
