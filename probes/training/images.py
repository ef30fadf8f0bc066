"""The width and height of an image in the job's memory. Its pixels are never read."""

from collections.abc import Iterable, Sequence

from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.training.tensors import Tensors
from trainmon.schema.pipeline import Size

_KEYS = ("image", "img", "pixel_values")
_CHANNELS = (1, 3, 4)
_SHORTEST, _LONGEST = 16, 1 << 17
"""An array with a shorter side is more likely a list of points or boxes."""
_DEEPEST, _MOST_ITEMS = 3, 3


class Images:
    def __init__(self, objects: Objects) -> None:
        self._objects, self._tensors = objects, Tensors(objects)

    def first_among(self, addresses: Iterable[int], depth: int = 0) -> Size | None:
        """Also within tuples, lists, and dicts that name one."""
        return next(filter(None, (self._size(each, depth) for each in addresses)), None)

    def _size(self, address: int, depth: int) -> Size | None:
        objects, kind = self._objects, self._objects.kind(address)
        try:
            if "Image" in kind.bases and (pair := objects.attribute(address, "_size")):
                sides = (objects.number(each.__int__) for each in objects.items(pair, 2))
                return _checked([side or 0 for side in sides], shortest=1)
            if "numpy.ndarray" in kind.bases:
                dimensions, shape = objects.memory.words(address + 24, 2)
                has_three = dimensions & 0xFFFFFFFF == 3
                return _of_shape(objects.memory.words(shape, 3)) if has_three else None
            if tensor := self._tensors.read(address):
                return _of_shape(tensor.shape)
            if depth < _DEEPEST:
                return self.first_among(self._held_by(address, kind.name), depth + 1)
        except Unreadable:
            pass
        return None

    def _held_by(self, address: int, kind: str) -> Iterable[int]:
        if kind == "cell":
            return [self._objects.memory.word(address + 16)]
        if kind == "dict":
            return (self._objects.item(address, key) for key in _KEYS)
        return self._objects.items(address, _MOST_ITEMS) if kind in ("tuple", "list") else ()


def _of_shape(shape: Sequence[int]) -> Size | None:
    match shape:
        case (channels, height, width) if channels in _CHANNELS:
            return _checked((width, height))
        case (height, width, channels) if channels in _CHANNELS:
            return _checked((width, height))
    return None


def _checked(sides: Sequence[int], shortest: int = _SHORTEST) -> Size | None:
    fits = len(sides) == 2 and all(shortest <= side <= _LONGEST for side in sides)
    return (sides[0], sides[1]) if fits else None
