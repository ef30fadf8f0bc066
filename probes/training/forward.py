"""Looks at the training thread, and keeps what the latest looks at its forward pass showed."""

from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from trainmon.probes.clock import now
from trainmon.probes.cpython.frames import CodeObject, Frames, Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.training import batches, optimizers
from trainmon.probes.training.batches import Batch, Inputs
from trainmon.probes.training.modules import Tree, shown
from trainmon.probes.training.roots import CallStack, Roots
from trainmon.probes.training.tensors import Tensor, Tensors
from trainmon.probes.training.tokens import Calls
from trainmon.schema.model_reading import PartLooks

_KEPT, _MOST_PARTS = 600, 80
_MOST_SHOWN = 12  # Of a batch's tensors. More would not fit a screen.
_CLOSE_LOOKS, _THEN_ONE_IN = 6, 40
_LOOKS_WITHOUT_A_MODEL = 15
_TURNS_OF_A_TEACHER, _LONGEST_TURN = 3, 3.0
_COMPILED = ("/torch/_inductor/", "/torch/_functorch/_aot_autograd/", "/torchinductor_")


class Look(NamedTuple):
    tree: Tree
    part: str
    checkpointed: bool
    compiled: bool
    dtype: str | None
    """Of the innermost module's input."""


class Call(NamedTuple):
    depth: int
    scope: Scope
    module: int


class _Turns(NamedTuple):
    """How often a model ran again soon after a backward pass, and when it last ran."""

    taken: int
    backwards: int
    time: float


class Forward:
    def __init__(self, frames: Frames) -> None:
        self._frames, self._objects = frames, frames.objects
        self._tensors = Tensors(frames.objects)
        self.roots = Roots(frames.objects, self._tensors)
        self.looks: deque[Look] = deque(maxlen=_KEPT)
        self.rows: deque[tuple[Tree, Batch]] = deque(maxlen=_KEPT // 2)
        self.calls = Calls(frames.objects)
        self.inputs: deque[tuple[tuple[Tree, str], Inputs]] = deque(maxlen=_KEPT // 6)
        """With the module that got them."""
        self.optimizers: deque[optimizers.Optimizer] = deque(maxlen=15)
        self.idle_optimizer: optimizers.Optimizer | None = None
        self.autocast: deque[bool] = deque(maxlen=_CLOSE_LOOKS)
        self._training: set[Tree] = set()
        self._turns: dict[Tree, _Turns] = {}
        self._forwards = self._backwards = self._updates = 0

    def look(self, stack: CallStack, instructions: list[int]) -> None:
        codes = [code for _, code in stack]
        if any(map(is_backward, codes)):  # A module that runs in it is being recomputed.
            self._backwards += 1
            self.calls.saw_backward(stack, instructions)
            self._search_if_never_caught(stack)
        elif any(code.file.endswith("torch/utils/data/dataloader.py") for code in codes):
            return
        elif calls := self._calls(stack):
            self._look_at_forward(stack, instructions, calls)
        else:
            self._look_at_update(stack)

    def _search_if_never_caught(self, stack: CallStack) -> None:
        """A compiled step calls no module, and a forward pass may be too brief to be seen."""
        if self._backwards + self._updates == _LOOKS_WITHOUT_A_MODEL and not self.roots.trees:
            self.roots.search(None, stack)

    def models(self) -> list[Tree]:
        """Those that take part in the step. What was seen of any other is dropped."""
        trees = self.roots.trees
        self._training &= set(trees)
        self._turns = {tree: turns for tree, turns in self._turns.items() if tree in trees}
        found = [tree for tree in trees if self._takes_part(tree)]
        self._keep_only(set(found))
        return found

    def _takes_part(self, tree: Tree) -> bool:
        """A teacher runs between the updates. An averaged copy runs only to validate."""
        turns = self._turns[tree].taken if tree in self._turns else 0
        return not self._training or tree in self._training or turns >= _TURNS_OF_A_TEACHER

    def _keep_only(self, trees: set[Tree]) -> None:
        self.looks = deque((each for each in self.looks if each.tree in trees), _KEPT)
        self.rows = deque((each for each in self.rows if each[0] in trees), self.rows.maxlen)
        self.inputs = deque((e for e in self.inputs if e[0][0] in trees), self.inputs.maxlen)

    def _calls(self, stack: CallStack) -> list[Call]:
        return [
            Call(depth, scope := Scope(self._objects, address, code), scope.variable("self"))
            for depth, (address, code) in enumerate(stack)
            if code.name == "_call_impl" and code.file.endswith("torch/nn/modules/module.py")
        ]

    def _look_at_forward(
        self, stack: CallStack, instructions: list[int], calls: list[Call]
    ) -> None:
        trees = (self.roots.tree_of(call.module, stack) for call in calls)
        tree = next(filter(None, trees), None)
        if tree is None or self._is_evaluating(tree):
            return
        own = [call for call in calls if call.module in tree.names]
        codes = [code for _, code in stack]
        arguments = self._arguments(own[-1], stack)
        innermost = next(filter(None, map(self._tensors.read, arguments.values())), None)
        self.looks.append(
            Look(
                tree,
                tree.names[own[-1].module],
                any(code.file.endswith("torch/utils/checkpoint.py") for code in codes),
                any(map(_is_compiled, codes)),
                innermost.dtype if innermost else None,
            )
        )
        self._forwards += 1
        if self._forwards % 2 or self._forwards < _THEN_ONE_IN:
            self._look_at_batch(stack, instructions, tree, own, innermost)
        if len(self.autocast) < _CLOSE_LOOKS or self._forwards % _THEN_ONE_IN == 0:
            self.autocast.append(optimizers.is_autocast(self._objects, stack))
            if not self.optimizers:
                self.idle_optimizer = optimizers.optimizer_among(self._objects, stack)

    def _is_evaluating(self, tree: Tree) -> bool:
        """Some jobs train in eval mode, so that counts only for a model that has left it."""
        training = self._objects.flag(self._objects.attribute(tree.root, "training"))
        if training and tree not in self._training:
            self._training.add(tree)
            self._keep_only(set(self.roots.trees) - {tree})
        last = self._turns.get(tree, _Turns(0, self._backwards, now()))
        returned = last.backwards < self._backwards and now() - last.time < _LONGEST_TURN
        self._turns[tree] = _Turns(last.taken + returned, self._backwards, now())
        return (training is False and tree in self._training) or not self._takes_part(tree)

    def _look_at_batch(
        self,
        stack: CallStack,
        instructions: list[int],
        tree: Tree,
        calls: list[Call],
        innermost: Tensor | None,
    ) -> None:
        whole = [call for call in calls if not tree.names[call.module]]
        call = whole[-1] if whole else calls[0]
        receiver, values = tree.names[call.module], self._arguments(call, stack)
        callers = stack[: call.depth]
        for depth, (address, code) in enumerate(stack[: call.depth]):
            # Lightning gives the whole batch to this, which may call only parts of the model.
            if code.name == "training_step" and "batch" in _slots(self._objects, address, code):
                batch = Scope(self._objects, address, code).variable("batch")
                receiver, values, callers = "", {"batch": batch}, stack[:depth]
        inputs = batches.tensors_in(self._objects, self._tensors, values)
        if not inputs:
            fields = batches.fields_of(self._objects, values)
            inputs = batches.tensors_in(self._objects, self._tensors, fields)
        # That the model's own are unknown is kept too, lest those of its loss pass for them.
        if inputs or not receiver:
            self.inputs.append(((tree, receiver), dict(islice(inputs.items(), _MOST_SHOWN))))
        if not (found := batches.batch_of(self._tensors, inputs)):
            return
        rows = found.rows
        computed = any(innermost and batches.spans_the_rows(innermost, each) for each in rows)
        if not found.is_read and rows[0].source == "mask":
            on_host = batches.batch_on_the_host(self._frames, self._tensors, stack, len(rows))
            found = on_host or found
        self.rows.append((tree, found._replace(computed=computed)))
        self.calls.saw_call(callers, instructions, found)

    def _arguments(self, call: Call, stack: CallStack) -> dict[str, int]:
        """Those that are given by position get their names from `forward`."""
        given = self._objects.items(call.scope.variable("args"), 16)
        names: list[str] = []
        for address, code in stack[call.depth + 1 : call.depth + 4]:
            if code.name == "forward" and not names:
                with suppress(Unreadable):
                    names = _slots(self._objects, address, code)[1:]
        if len(names) < len(given) or {"args", "inputs", "kwargs"} & set(names[: len(given)]):
            names = ["input"] if len(given) == 1 else [f"input[{n}]" for n in range(len(given))]
        by_name = self._objects.entries(call.scope.variable("kwargs"), {})
        return dict(zip(map(shown, names), given, strict=False)) | batches.by_shown_keys(by_name)

    def _look_at_update(self, stack: CallStack) -> None:
        for address, code in reversed(stack):
            if code.name == "wrapper" and code.file.endswith("torch/optim/optimizer.py"):
                self._updates += 1
                self._search_if_never_caught(stack)
                if len(self.optimizers) < _CLOSE_LOOKS or self._updates % _CLOSE_LOOKS == 0:
                    owner = Scope(self._objects, address, code).variable("self")
                    self.optimizers.extend(
                        filter(None, [optimizers.optimizer_at(self._objects, owner)])
                    )
                return


def parts_of(looks: Sequence[Look], trees: list[Tree]) -> tuple[PartLooks, ...]:
    """With several models, each is a part, under the name of its variable."""
    labels = _labels(trees) if len(trees) > 1 else dict.fromkeys(trees, "")
    counts: Counter[tuple[Tree, str]] = Counter()
    for (tree, part), count in Counter(look[:2] for look in looks).items():
        words = part.split(".") if part else []
        for depth in range(0 if labels[tree] else 1, len(words) + 1):
            counts[tree, ".".join(words[:depth])] += count
    # A parent comes before its children, so the cut leaves no orphan.
    ranked = sorted(counts, key=lambda key: (-counts[key], len(key[1])))[:_MOST_PARTS]
    return tuple(
        PartLooks(
            shown(f"{labels[tree]}.{part}".strip(".")),
            shown(tree.types.get(part, "Module")),
            counts[tree, part],
        )
        for tree, part in ranked
    )


def _labels(trees: list[Tree]) -> dict[Tree, str]:
    names = [tree.name if tree.variable == "self" else tree.variable for tree in trees]
    return {
        tree: f"{name}_{names[:index].count(name)}" if names.count(name) > 1 else name
        for index, (tree, name) in enumerate(zip(trees, names, strict=True))
    }


def _slots(objects: Objects, address: int, code: CodeObject) -> list[str]:
    return code.slots or Scope(objects, address, code).code.slots


def is_backward(code: CodeObject) -> bool:
    return code.name in ("backward", "grad") and code.file.endswith("torch/autograd/__init__.py")


def _is_compiled(code: CodeObject) -> bool:
    return code.name == "compile_wrapper" or any(each in code.file for each in _COMPILED)
