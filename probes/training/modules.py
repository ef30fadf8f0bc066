"""Reads a tree of `nn.Module`s: its names, seen through wrappers, and its parameters."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from trainmon.frameworks.catalogue import WRAPPERS
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.masking.patterns import mask_argument
from trainmon.probes.training.tensors import Tensor, Tensors
from trainmon.schema.model_reading import Trait

_MOST_MODULES, _MOST_CHILDREN, _SPOT_CHECKS = 100_000, 20_000, 16
_FROZEN_FOR_GOOD = 16
_TRAITS: dict[Trait, re.Pattern[str]] = {
    "convolutions": re.compile(r"Conv(Transpose)?[23][dD]$"),
    "sequences": re.compile(r"Attention|Transformer|LSTM|GRU|RNN"),
    "embeddings": re.compile(r"Embedding"),
}
_ATTENTIONS = re.compile(r"eager|sdpa|flex_attention|flash_attention_\d")
_FLATTENING, _SHARDED = "FullyShardedDataParallel", "FSDPModule"


class Module(NamedTuple):
    type: str
    children: dict[str, int]
    parameters: tuple[int, ...]
    wrapper: str | None
    """What it is, if it only stands in front of its one child."""
    sharded: bool
    sparse: bool
    config: int
    opaque: bool
    """TorchScript keeps children and parameters out of Python's sight."""


class Weight(NamedTuple):
    elements: int
    dtype: str | None
    device: str | None
    trains: bool | None
    device_index: int | None = None


class Modules:
    """One pass over the job's modules. Each is read once, however many trees it is in."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self._read: dict[int, Module] = {}
        self._texts: dict[int, str] = {}

    def __getitem__(self, address: int) -> Module:
        if address not in self._read:
            self._read[address] = self._module(address)
        return self._read[address]

    def walk(self, root: int) -> Iterator[tuple[str, int]]:
        """As `named_modules()`, but a wrapper has the name of what it wraps."""
        seen, waiting = set(), [("", root)]
        while waiting:
            name, address = waiting.pop()
            if address in seen:
                continue
            seen.add(address)
            if len(seen) > _MOST_MODULES:
                raise Unreadable
            yield name, address
            module = self[address]
            for key, child in reversed(module.children.items()):
                waiting.append((name if module.wrapper else f"{name}.{key}".lstrip("."), child))

    def _module(self, address: int) -> Module:
        objects, kind = self.objects, self.objects.kind(address)
        members = objects.members(address, self._texts)
        if "_modules" not in members:
            raise Unreadable
        opaque = "dict" not in objects.kind(members["_modules"]).bases
        if "KerasSaveable" in kind.bases:
            children, parameters = self._of_keras(members)
        elif opaque:
            children, parameters = {}, []
        else:
            children = objects.entries(members["_modules"], self._texts)
            parameters = [*objects.entries(members.get("_parameters", 0), self._texts).values()]
        children = {key: each for key, each in children.items() if is_module(objects, each)}
        wrapper = next((b for b in sorted(kind.bases) if WRAPPERS.get(b) in children), None)
        if wrapper:
            children = {"": children[WRAPPERS[wrapper]]}
        sharded = _SHARDED in kind.bases
        return Module(
            type=kind.name.removeprefix("FSDP") if sharded else kind.name,
            children=children,
            parameters=tuple(p for p in parameters if objects.kind(p).name != "NoneType"),
            wrapper=wrapper,
            sharded=sharded,
            sparse=objects.flag(members.get("sparse", 0)) is True,
            config=members.get("config", 0),
            opaque=opaque,
        )

    def _of_keras(self, members: dict[str, int]) -> tuple[dict[str, int], list[int]]:
        """Keras keeps its own lists of layers and weights, and tells torch of only some."""
        objects = self.objects

        def listed(name: str) -> tuple[int, ...]:
            return objects.items(members[name], _MOST_CHILDREN) if name in members else ()

        # A Sequential runs its layers through a Functional, which is among them.
        hidden = members.get("_functional")
        layers = [each for each in listed("_layers") if each != hidden]
        variables = (*listed("_trainable_variables"), *listed("_non_trainable_variables"))
        return (
            {objects.text(objects.attribute(each, "name")): each for each in layers},
            [objects.attribute(each, "_value") for each in variables],
        )


class Tree:
    """A root module with all beneath it."""

    def __init__(self, modules: Modules, tensors: Tensors, root: int, variable: str) -> None:
        self._objects, self._tensors = modules.objects, tensors
        self.root, self.variable = root, variable
        self.names = {address: name for name, address in modules.walk(root)}
        found = [modules[address] for address in self.names]
        self.types = {
            name: each.type
            for name, each in zip(self.names.values(), found, strict=True)
            if not each.wrapper
        }
        wrappers = (_SHARDED if each.sharded else each.wrapper for each in found)
        self.wrappers = tuple(dict.fromkeys(filter(None, wrappers)))
        kinds = set(self.types.values())
        self.traits = {trait for trait, shape in _TRAITS.items() if any(map(shape.search, kinds))}
        if any(each.sparse for each in found):
            self.traits.add("sparse")
        self.attention = self._attention(modules)
        self.weights = self._weights(modules)
        self.complete = None not in self.weights.values() and not any(m.opaque for m in found)
        self.revision = self._frozen_for = 0
        self._class = self._objects.kind(root).address
        self._spots = [*self.weights][:: len(self.weights) // _SPOT_CHECKS + 1]

    @property
    def name(self) -> str:
        return shown(self.types.get("", "Module"))

    @property
    def is_sharded(self) -> bool:
        return not {_FLATTENING, _SHARDED, "DeepSpeedEngine"}.isdisjoint(self.wrappers)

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

    def _attention(self, modules: Modules) -> str | None:
        objects = self._objects
        for address in self.names:
            if config := modules[address].config:
                chosen = objects.attribute(config, "_attn_implementation_internal")
                if objects.kind(chosen).name != "str":
                    continue
                if objects.flag(objects.class_attribute(address, "_supports_sdpa")):
                    self.traits.add("sdpa")
                name = objects.text(chosen)
                return name if _ATTENTIONS.fullmatch(name) else None
        return None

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
        sizes = objects.items(objects.attribute(flat, "_numels"), _MOST_CHILDREN)
        counts = [objects.integer(each) or 0 for each in sizes]
        originals = objects.attribute(flat, "_params")
        if objects.kind(originals).name == "list":
            pairs = list(zip(objects.items(originals, _MOST_CHILDREN), counts, strict=False))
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
        trains = self._tensors.requires_grad(tensor)
        return Weight(elements, tensor.dtype, tensor.device, trains, tensor.device_index)


class Totals(NamedTuple):
    parameters: int | None = None
    trainable: int | None = None
    dtype: str | None = None
    device: str | None = None
    device_indexes: tuple[int, ...] = ()


def totals_of(trees: list[Tree]) -> Totals:
    if not trees or not all(tree.complete for tree in trees):
        return Totals()
    weights = {at: each for tree in trees for at, each in tree.weights.items() if each}.values()
    dtypes: Counter[str | None] = Counter()
    devices: Counter[str | None] = Counter()
    for each in weights:
        dtypes[each.dtype] += each.elements
        devices[each.device] += each.elements
    known = all(each.trains is not None for each in weights)
    return Totals(
        dtypes.total(),
        sum(each.elements for each in weights if each.trains) if known else None,
        max(dtypes, key=dtypes.__getitem__, default=None),
        max(devices, key=devices.__getitem__, default=None),
        tuple(sorted({each.device_index for each in weights if each.device_index is not None})),
    )


def is_module(objects: Objects, address: int) -> bool:
    return "Module" in objects.kind(address).bases


def shown(name: str) -> str:
    return mask_argument(name, "")[:200]
