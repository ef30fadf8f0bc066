"""Reads how the job is set up from the frames around its model: autocast and the optimizer."""

from typing import NamedTuple

from trainmon.probes.cpython.frames import Scope
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.training.modules import shown
from trainmon.probes.training.roots import CallStack, variables
from trainmon.schema.model import Implementation

FUSABLE = ("Adam", "AdamW", "SGD", "Adagrad")
_MOST_GROUPS = 64


class Optimizer(NamedTuple):
    name: str
    fused: bool | None
    foreach: bool | None
    is_torchs: bool
    can_fuse: bool

    def implementation(self, device: str | None) -> Implementation | None:
        if self.fused or self.foreach:
            return "fused" if self.fused else "foreach"
        if not self.is_torchs:
            return None
        # torch chooses only if neither is given.
        if device == "cpu" or False in (self.fused, self.foreach):
            return "loop"
        return "foreach" if device == "cuda" else None


def optimizer_at(objects: Objects, address: int) -> Optimizer | None:
    kind, groups = objects.kind(address), objects.attribute(address, "param_groups")
    if "Optimizer" not in kind.bases or objects.kind(groups).name != "list":
        return None
    module = objects.class_attribute(address, "__module__")
    is_torchs = objects.text(module).startswith("torch.optim.")
    groups_read = [objects.entries(each, {}) for each in objects.items(groups, _MOST_GROUPS)]
    if not groups_read:
        return None

    def chosen(name: str) -> bool | None:
        values = {objects.flag(group.get(name, 0)) for group in groups_read}
        return True if True in values else False if False in values else None

    takes_fused = is_torchs and kind.name in FUSABLE and "fused" in groups_read[0]
    can_fuse = takes_fused and not chosen("differentiable")
    return Optimizer(shown(kind.name), chosen("fused"), chosen("foreach"), is_torchs, can_fuse)


def optimizer_among(objects: Objects, stack: CallStack) -> Optimizer | None:
    """For an update that is too short to be caught. Of several that differ, none is chosen."""
    found = set()
    for _, address in variables(objects, stack):
        if "Optimizer" in objects.kind(address).bases:
            inner = objects.attribute(address, "optimizer") or address  # It may be wrapped.
            found.add(optimizer_at(objects, inner))
    return found.pop() if len(found) == 1 else None


def is_autocast(objects: Objects, stack: CallStack) -> bool:
    """A `with` keeps its object's exit method on the value stack, or from 3.14 the object too."""
    for address, code in stack:
        scope = Scope(objects, address, code)
        decorates = code.name == "decorate_autocast"
        for value in [scope.variable("autocast_instance")] if decorates else scope.stacked:
            if objects.kind(value).name == "method":
                value = objects.memory.word(value + 24)
            is_one = "autocast" in objects.kind(value).bases
            if is_one and objects.flag(objects.attribute(value, "_enabled")):
                return True
    return False
