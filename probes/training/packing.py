"""Tells the weights whose tensors do not have one element for each parameter."""

import math
import re

from trainmon.probes.cpython.objects import Objects
from trainmon.probes.training.tensors import Tensor, Tensors

_PACKABLE = ("uint8", "int16", "int32", None)
"""Quantizers put several weights into each of these. `int8` holds one, and None may be 4-bit."""
_A_WEIGHT = re.compile(r"(^|_)q?weight(_packed)?$")
_FOUR_BIT_TYPES = ("nf4", "fp4")
_MOST_DIMENSIONS, _MOST_BUFFERS = 16, 32  # No quantized layer has nearly as many.
_PARTITIONED = ("input_size", "output_size", "num_embeddings")
"""Tensor-parallel layers in the style of Megatron keep each beside its `_per_partition`."""


def four_bit(objects: Objects, parameter: int) -> tuple[int, str | None] | None:
    """The count and the type of a weight that bitsandbytes has packed: it remembers the shape."""
    if "Params4bit" not in objects.kind(parameter).bases:
        return None
    shape = objects.attribute(parameter, "quant_state.shape")
    if "tuple" not in objects.kind(shape).bases:
        return None
    count = math.prod(objects.integer(each) or 0 for each in objects.items(shape, _MOST_DIMENSIONS))
    name = objects.text(objects.attribute(parameter, "quant_state.quant_type"))
    return (count, name if name in _FOUR_BIT_TYPES else None) if count else None


def may_be_packed(tensor: Tensor) -> bool:
    return tensor.dtype in _PACKABLE


def hides_weights(objects: Objects, tensors: Tensors, members: dict[str, int]) -> bool:
    """Whether a module keeps quantized weights in an object of torch's, or as buffers (GPTQ)."""
    if "_packed_params" in members:
        return True
    if "dict" not in objects.kind(buffers := members.get("_buffers", 0)).bases:
        return False
    named = objects.entries(buffers, {}, _MOST_BUFFERS)
    weights = (tensors.read(each) for name, each in named.items() if _A_WEIGHT.search(name))
    return any(each and (may_be_packed(each) or each.dtype == "int8") for each in weights)


def is_a_slice(objects: Objects, members: dict[str, int]) -> bool:
    """Whether other ranks hold the rest of a module's weights."""
    return any(
        objects.integer(members[name]) != objects.integer(members[f"{name}_per_partition"])
        for name in _PARTITIONED
        if name in members and f"{name}_per_partition" in members
    )
