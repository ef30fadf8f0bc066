"""Reads a tree of `nn.Module`s: its names, seen through wrappers, and its parameters."""

import re
from collections import Counter
from typing import NamedTuple

from trainmon.frameworks.catalogue import ATTENTION_CHOICES
from trainmon.probes.masking.patterns import mask_argument
from trainmon.probes.training import packing
from trainmon.probes.training.tensors import Tensor, Tensors
from trainmon.probes.training.walk import MOST_ENTRIES, SHARDED, Module, Modules, Reach
from trainmon.schema.model_reading import Gap, Trait

_SPOT_CHECKS = 16
_FROZEN_FOR_GOOD = 16
_TRAITS: dict[Trait, re.Pattern[str]] = {
    "batch statistics": re.compile(r"BatchNorm"),
    "convolutions": re.compile(r"Conv(Transpose)?[23][dD]$"),
    "sequences": re.compile(r"Attention|Transformer|LSTM|GRU|RNN"),
    "embeddings": re.compile(r"Embedding"),
}
_ATTENTIONS = re.compile(r"eager|sdpa|flex_attention|flash_attention_\d")
_FLATTENING = "FullyShardedDataParallel"


class Weight(NamedTuple):
    elements: int
    dtype: str | None
    device: str | None
    trains: bool | None
    device_index: int | None = None
    packed: bool = False
    """Each element may hold several parameters."""


class Tree:
    """A root module with all beneath it."""

    def __init__(
        self, modules: Modules, tensors: Tensors, root: int, reach: Reach, variable: str
    ) -> None:
        self._objects, self._tensors = modules.objects, tensors
        self.root, self.variable = root, variable
        self.names, self.too_deep = modules.names(root, reach.members)
        found = [modules[address] for address in self.names]
        self.types: dict[str, str] = {}
        for name, each in zip(self.names.values(), found, strict=True):
            if not each.wrapper:
                self.types.setdefault(name, each.type)
        wrappers = (SHARDED if each.sharded else each.wrapper for each in found)
        self.wrappers = tuple(dict.fromkeys(filter(None, wrappers)))
        kinds = {each.type for each in found if not each.wrapper}
        self.traits = {trait for trait, shape in _TRAITS.items() if any(map(shape.search, kinds))}
        if any(each.sparse for each in found):
            self.traits.add("sparse")
        self.attention = self._attention(modules)
        self.weights = self._weights(modules)
        if any((each.dtype or "").startswith("complex") for each in self.weights.values() if each):
            self.traits.add("complex")
        self.gap: Gap | None = "size" if reach.unread else self._gap_among(found)
        """Why its parameters cannot be counted."""
        self.revision = self._frozen_for = 0
        self._class = self._objects.kind(root).address
        self._spots = [*self.weights][:: len(self.weights) // _SPOT_CHECKS + 1]

    @property
    def name(self) -> str:
        return shown(self.types.get("", "Module"))

    @property
    def is_sharded(self) -> bool:
        return not {_FLATTENING, SHARDED, "DeepSpeedEngine"}.isdisjoint(self.wrappers)

    def is_alive(self) -> bool:
        return self._objects.kind(self.root).address == self._class

    def is_current(self) -> bool:
        """By a few parameters. It is not once it was moved, cast, frozen or built anew."""
        if self.is_sharded:  # Sharding swaps the parameters in each pass.
            return True
        pairs = [(self.weights[each], self._weight(each)) for each in self._spots]
        if any((old and old[:3]) != (new and new[:3]) for old, new in pairs):
            return False
        # A GAN freezes each of its models in turn, so what has trained lately counts as training.
        changes = {new.trains for old, new in pairs if old and new and old.trains != new.trains}
        if True in changes:
            for address, old in self.weights.items():
                if old and not old.trains:
                    self.weights[address] = self._weight(address) or old
            self.revision += 1
        self._frozen_for = self._frozen_for + 1 if False in changes else 0
        return self._frozen_for < _FROZEN_FOR_GOOD

    def _gap_among(self, found: list[Module]) -> Gap | None:
        if gap := next((each.gap for each in found if each.gap), None):
            return gap
        if None in self.weights.values():
            return "tensors"
        # FSDP takes packed weights for floats, and remembers only their packed sizes.
        disguised = {_FLATTENING, SHARDED} & set(self.wrappers) and any(m.four_bit for m in found)
        packed = any(each and each.packed for each in self.weights.values())
        return "packed" if disguised or packed else None

    def _attention(self, modules: Modules) -> str | None:
        """That of the outermost module which has chosen one."""
        objects = self._objects
        configs = [(at, *each) for at in self.names for each in modules[at].configs]
        for address, name, config in configs:
            choice = ATTENTION_CHOICES[name]
            chosen = objects.attribute(config, choice.chosen)
            if objects.kind(chosen).name != "str":
                continue
            is_supported = objects.flag(objects.class_attribute(address, choice.supports_sdpa))
            # A part, such as the language model of a multimodal one, has a config of its own.
            distinct = {each[1:] for each in configs}
            if is_supported and not any(self._is_beyond_sdpa(*each) for each in distinct):
                self.traits.add("sdpa")
            text = objects.text(chosen)
            return text if _ATTENTIONS.fullmatch(text) else None
        return None

    def _is_beyond_sdpa(self, name: str, config: int) -> bool:
        objects = self._objects
        values = (objects.attribute(config, each) for each in ATTENTION_CHOICES[name].beyond_sdpa)
        return any(objects.integer(each) or objects.real(each) for each in values)

    def _weights(self, modules: Modules) -> dict[int, Weight | None]:
        """By address, so that tied parameters count once."""
        objects = self._objects
        own = dict.fromkeys(each for at in self.names for each in modules[at].parameters)
        flat: dict[int, Weight | None] = {}
        if _FLATTENING in self.wrappers:
            for address in self.names:
                if modules[address].wrapper == _FLATTENING:
                    flat |= self._flattened(objects.attribute(address, "_handle.flat_param"))
            own = {
                each: None
                for each in own
                if "Parameter" in objects.kind(each).bases
                and not objects.attribute(each, "_fsdp_flattened")
            }
        # The first that trains shows where the flag lies, for the frozen ones before it.
        read = {each: self._tensors.read(each) for each in own}
        any(tensor and self._tensors.requires_grad(tensor) for tensor in read.values())
        return {each: self._weight_of(tensor) for each, tensor in read.items()} | flat

    def _flattened(self, flat: int) -> dict[int, Weight | None]:
        """FSDP holds only a shard, but remembers the whole sizes."""
        objects = self._objects
        if not self._tensors.is_tensor(flat):
            return {}
        sizes = objects.items(objects.attribute(flat, "_numels"), MOST_ENTRIES)
        counts = [objects.integer(each) or 0 for each in sizes]
        originals = objects.attribute(flat, "_params")
        if objects.kind(originals).name == "list":
            pairs = list(zip(objects.items(originals, MOST_ENTRIES), counts, strict=False))
        else:
            pairs = [(flat, sum(counts))]
        return {
            each: weight._replace(elements=count) if (weight := self._weight(each)) else None
            for each, count in pairs
        }

    def _weight(self, address: int) -> Weight | None:
        return self._weight_of(self._tensors.read(address))

    def _weight_of(self, tensor: Tensor | None) -> Weight | None:
        if tensor is None:
            return None
        # ZeRO's third stage leaves empty tensors behind.
        elements = tensor.elements or self._objects.number_at(tensor.address, "ds_numel") or 0
        dtype, packed = tensor.dtype, packing.may_be_packed(tensor)
        if unpacked := packing.four_bit(self._objects, tensor.address):
            (elements, dtype), packed = unpacked, False
        trains = self._tensors.requires_grad(tensor)
        return Weight(elements, dtype, tensor.device, trains, tensor.device_index, packed)


class Totals(NamedTuple):
    parameters: int | None = None
    trainable: int | None = None
    dtype: str | None = None
    device: str | None = None
    device_indexes: tuple[int, ...] = ()
    gaps: tuple[Gap, ...] = ()


def totals_of(trees: list[Tree], are_all: bool) -> Totals:
    """`are_all` is false where there may be more models than these."""
    gaps: list[Gap] = [tree.gap for tree in trees if tree.gap]
    if not are_all:
        gaps.append("size")
    countable = not gaps
    if any(tree.too_deep for tree in trees):
        gaps.append("depth")
    if not {"tensors", "size"}.isdisjoint(gaps):
        return Totals(gaps=tuple(dict.fromkeys(gaps)))
    weights = {at: each for tree in trees for at, each in tree.weights.items() if each}.values()
    dtypes: Counter[str | None] = Counter()
    devices: Counter[str | None] = Counter()
    for each in weights:
        dtypes[each.dtype] += each.elements
        devices[each.device] += each.elements
    known = countable and all(each.trains is not None for each in weights)
    return Totals(
        dtypes.total() if countable else None,
        sum(each.elements for each in weights if each.trains) if known else None,
        None if "packed" in gaps else max(dtypes, key=dtypes.__getitem__, default=None),
        max(devices, key=devices.__getitem__, default=None),
        tuple(sorted({each.device_index for each in weights if each.device_index is not None})),
        tuple(dict.fromkeys(gaps)),
    )


def shown(name: str) -> str:
    return mask_argument(name, "")[:300]
