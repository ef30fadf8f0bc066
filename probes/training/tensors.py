"""Reads a torch tensor's description out of the C++ object behind it.

That object's layout differs between versions and builds. A layout is used only for a tensor that
proves it: the object must point back to its Python object, and its sizes must multiply to its
count of elements.
"""

import math
import struct
from typing import NamedTuple

from trainmon.probes.cpython.memory import Unreadable, field
from trainmon.probes.cpython.objects import Objects

_BASES = frozenset({"torch._C.TensorBase", "torch._C._TensorBase"})
_INLINE_DIMENSIONS, _MOST_DIMENSIONS = 5, 16
_MOST_BYTES = 1 << 20
# By c10::ScalarType: the name, and the code for `struct` where values are ever read.
_DTYPES = {
    0: ("uint8", "B"),
    1: ("int8", "b"),
    2: ("int16", "h"),
    3: ("int32", "i"),
    4: ("int64", "q"),
    5: ("float16", "e"),
    6: ("float32", "f"),
    7: ("float64", "d"),
    8: ("complex32", ""),
    9: ("complex64", ""),
    10: ("complex128", ""),
    11: ("bool", "?"),
    15: ("bfloat16", ""),
    23: ("float8_e5m2", ""),
    24: ("float8_e4m3fn", ""),
}
_CODES = dict(_DTYPES.values())
_DEVICES = {0: "cpu", 1: "cuda", 6: "hip", 9: "xla", 12: "xpu", 13: "mps", 14: "meta", 15: "hpu"}
_REQUIRES_GRAD_AT = (112, 120, 128, 136, 144)


class _Layout(NamedTuple):
    pointer: int
    """Of the TensorImpl, in the Python object."""
    header: int
    """The size of a reference-counted object's header."""
    owner: int
    """Of the pointer back to the Python object. The sizes follow it."""


_LAYOUTS = (_Layout(16, 16, 48), _Layout(16, 16, 56), _Layout(24, 16, 56), _Layout(24, 24, 64))


class Tensor(NamedTuple):
    address: int
    shape: tuple[int, ...]
    dtype: str | None
    device: str | None
    """Its type alone, such as `cuda`."""
    strides: tuple[int, ...]
    offset: int
    storage: int
    autograd: int
    version_counter: int
    header: int
    device_index: int | None = None

    @property
    def elements(self) -> int:
        return math.prod(self.shape)


class Tensors:
    """No method raises: what does not check out is None."""

    def __init__(self, objects: Objects) -> None:
        self._objects, self._memory = objects, objects.memory
        self._layouts: tuple[_Layout, ...] = _LAYOUTS
        self._requires_grad_at: int | None = None

    def is_tensor(self, address: int) -> bool:
        return not _BASES.isdisjoint(self._objects.kind(address).bases)

    def read(self, address: int) -> Tensor | None:
        if not self.is_tensor(address):
            return None
        for layout in self._layouts:
            try:
                tensor = self._read(address, layout)
            except Unreadable:
                continue
            self._layouts = (layout,)
            return tensor
        return None

    def version(self, tensor: Tensor) -> int | None:
        """`tensor._version`: how often it was changed in place."""
        try:
            return field(self._memory.read(tensor.version_counter + tensor.header, 4), 0, 4)
        except Unreadable:
            return None

    def requires_grad(self, tensor: Tensor) -> bool | None:
        """Of a leaf, such as a parameter. None until one that does has shown where the flag is."""
        if not tensor.autograd:
            return False
        try:
            data = self._memory.read(tensor.autograd, _REQUIRES_GRAD_AT[-1] + 8)
        except Unreadable:
            return None
        if self._requires_grad_at is None:
            # Only pointers come before the flag, and none of them is odd.
            odd = next((at for at in _REQUIRES_GRAD_AT if data[at] & 1), None)
            if odd is None or data[odd : odd + 3] != b"\1\0\0" or field(data, odd + 4, 4):
                return None
            self._requires_grad_at = odd
        return {0: False, 1: True}.get(data[self._requires_grad_at])

    def values(self, tensor: Tensor) -> list[float] | None:
        """Row by row, of a small tensor in host memory. They must never leave the probes."""
        code = _CODES.get(tensor.dtype or "")
        if not (code and tensor.device == "cpu" and tensor.elements):
            return None
        size, steps = struct.calcsize(code), list(zip(tensor.shape, tensor.strides, strict=True))
        span = 1 + sum((length - 1) * stride for length, stride in steps)
        if min(tensor.strides, default=0) < 0 or max(span, tensor.elements) * size > _MOST_BYTES:
            return None
        try:
            start, _, _, _, capacity = self._memory.words(tensor.storage + tensor.header, 5)
            if (tensor.offset + span) * size > capacity:
                return None
            data = self._memory.read(start + tensor.offset * size, span * size)
        except Unreadable:
            return None
        if self.read(tensor.address) != tensor:  # It was freed meanwhile.
            return None
        flat, places = struct.unpack(f"<{span}{code}", data), [0]
        if len(steps) == 2 and tensor.strides == (tensor.shape[1], 1):
            return list(flat)
        for length, stride in steps:
            places = [place + index * stride for place in places for index in range(length)]
        return [flat[place] for place in places]

    def _read(self, address: int, layout: _Layout) -> Tensor:
        words = self._memory.words(self._memory.word(address + layout.pointer), 23)
        at = layout.owner // 8
        dimensions, offset, elements, tail = words[at + 1], *words[at + 12 : at + 15]
        if words[at] & ~1 != address or not 0 <= dimensions <= _MOST_DIMENSIONS:
            raise Unreadable
        if dimensions <= _INLINE_DIMENSIONS:
            shape, strides = words[at + 2 :][:dimensions], words[at + 7 :][:dimensions]
        else:
            both = self._memory.words(words[at + 2], 2 * dimensions)
            shape, strides = both[:dimensions], both[dimensions:]
        if math.prod(shape) != elements or min((offset, *shape)) < 0:
            raise Unreadable
        dtype = _DTYPES.get(tail & 0xFFFF, (None,))[0]
        storage, autograd, _, version = words[layout.header // 8 :][:4]
        first, second, third = tail >> 16 & 0xFF, tail >> 24 & 0xFF, tail >> 32 & 0xFF
        device = _device(first, second, third)
        return Tensor(
            address,
            shape,
            dtype,
            device,
            strides,
            offset,
            storage,
            autograd,
            version,
            layout.header,
            (second if third == 1 else third) if device == "cuda" else None,
        )


def _device(first: int, second: int, third: int) -> str | None:
    """An optional (type, index). Its flag comes last, or in torch 2.1 and before, first."""
    return _DEVICES.get(first if third == 1 else second) if 1 in (first, third) else None
