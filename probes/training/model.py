"""Samples which module the training thread is in, in the first and the closer looks."""

import random
import threading
import time
from collections import Counter
from contextlib import suppress
from typing import cast, get_args

from trainmon.probes.budget import CALM, Budget
from trainmon.probes.clock import now
from trainmon.probes.cpython.census import Census
from trainmon.probes.cpython.interpreter import Interpreter, find_interpreter
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.guard import Repeated
from trainmon.probes.linux.target import Target
from trainmon.probes.source.named_frames import NamedFrames
from trainmon.probes.training.flags import Flags, Switches
from trainmon.probes.training.forward import Forward, is_backward, parts_of
from trainmon.probes.training.modules import Totals, Tree, totals_of
from trainmon.probes.training.tokens import tokens_of
from trainmon.schema.model import BatchTensor, Precision, Settings
from trainmon.schema.model_reading import ModelReading

_SHORTEST_REST = 0.009  # Seconds. The stacks are sampled no faster.
_PART_OF_THE_BUDGET = 0.25  # With less, 10 s hardly give the looks that the parts' shares need.
_CALM_REST, _SLOWER = 4.0, 4
_CATCHING_UP = 1000
"""The most looks that are made up for, if the first look saw too little of the model."""
_ENOUGH_LOOKS, _ENOUGH_TO_DENY = 150, 20
_PUBLISH_IN_CALM, _CHECK_EVERY = 30.0, 5.0
_LOST_AFTER, _SURVEY_ONE_IN = 200, 10
_HALF = ("float16", "bfloat16")
_MOST_NAMED = 3


class ModelProbe:
    def __init__(self, target: Target, stop: threading.Event, budget: Budget) -> None:
        self._target, self._budget = target, budget
        self.latest: ModelReading | None = None
        self._reader: ModelReader | None = None
        self._began = self._published = now()
        self._cost, self._extra_looks = 0.0, _CATCHING_UP
        Repeated("the model", self._step, stop)

    def _step(self) -> float:
        if self._reader is None:
            interpreter = find_interpreter(self._target.pid)
            # Checked after opening: by now the PID may belong to a stranger.
            if interpreter is None or not self._target.alive():
                return max(2.0, (now() - self._began) / 4)
            self._reader = ModelReader(self._target.pid, interpreter)
        reader, cpu_time = self._reader, time.thread_time()
        with suppress(Unreadable):
            reader.look()
        # Reading the tree is done once, and must not hold up the looks after it.
        self._cost += (min(time.thread_time() - cpu_time, 0.02) - self._cost) / 16
        calm = self._budget.stage is CALM
        if calm and reader.wants_more and self._extra_looks:
            calm, self._extra_looks = False, self._extra_looks - 1
        # Summing up the looks costs more than a look, and only a tick takes the result.
        if now() - self._published >= (_PUBLISH_IN_CALM if calm else self._budget.tick_seconds):
            self._published, self.latest = now(), reader.reading() or self.latest
        if calm:
            rest = (_CALM_REST if reader.has_a_model else _CALM_REST / 2) * self._budget.ranks
        else:
            allowed = _PART_OF_THE_BUDGET * self._budget.total / self._budget.ranks
            rest = max(_SHORTEST_REST, self._cost / allowed)
            if not (reader.wants_more or (self._budget.at_first and reader.has_a_model)):
                rest *= _SLOWER
        # Even rests could keep in step with the job.
        return rest * random.uniform(0.5, 1.5)


class ModelReader:
    def __init__(self, pid: int, interpreter: Interpreter) -> None:
        self._pid, self._interpreter = pid, interpreter
        self._frames = NamedFrames(interpreter)
        self._census, self._forward = Census(self._frames), Forward(self._frames)
        self._flags: Flags | None = None
        self._thread, self._since_backward = 0, _LOST_AFTER
        self._next_check = now() + _CHECK_EVERY
        self._totals: tuple[list[tuple[Tree, int]], Totals] = [], Totals()

    @property
    def has_a_model(self) -> bool:
        return bool(self._forward.roots.trees)

    @property
    def wants_more(self) -> bool:
        return self.has_a_model and len(self._forward.looks) < _ENOUGH_LOOKS

    def look(self) -> None:
        self._since_backward += 1
        lost = self._since_backward > _LOST_AFTER and self._since_backward % _SURVEY_ONE_IN == 0
        if lost or not self._thread:
            self._thread = self._training_thread()
        stack, instructions = self._frames.with_instructions(self._thread)
        if any(is_backward(code) for _, code in stack):
            self._since_backward = 0
        self._forward.look(stack, instructions)

    def _training_thread(self) -> int:
        threads = self._interpreter.threads()
        if not threads:
            raise Unreadable
        for thread in self._census.notable(threads):
            with suppress(Unreadable):
                if any(is_backward(code) for _, code in self._frames.of_thread(thread)):
                    self._since_backward = 0
                    return thread
        return self._thread if self._thread in threads else threads[0]

    def reading(self) -> ModelReading | None:
        forward = self._forward
        trees, looks = forward.models(), forward.looks
        if not trees:
            return None
        revisions = [(tree, tree.revision) for tree in (*forward.roots.trees, *trees)]
        if revisions != self._totals[0]:
            self._totals = revisions, totals_of(trees, forward.roots.has_room)
        totals, traits = self._totals[1], {trait for tree in trees for trait in tree.traits}
        self._flags = self._flags or Flags(self._pid, self._interpreter.objects.memory)
        switches = self._flags.switches()
        unreadable = list(totals.gaps)
        if switches == Switches():
            unreadable.append("flags")
        optimizers = Counter(forward.optimizers)
        optimizer = max(optimizers, key=optimizers.__getitem__, default=forward.idle_optimizer)
        inputs, fixed_shapes = self._inputs()
        wrappers = tuple(dict.fromkeys(each for tree in trees for each in tree.wrappers))
        checkpointed = sum(look.checkpointed for look in looks)
        compiled = "OptimizedModule" in wrappers or any(look.compiled for look in looks)
        denied = False if len(looks) >= _ENOUGH_TO_DENY else None
        names = Counter(tree.name for tree in trees).most_common(_MOST_NAMED)
        reading = ModelReading(
            name=" + ".join(name if count == 1 else f"{count} x {name}" for name, count in names),
            parameters=totals.parameters,
            trainable_parameters=totals.trainable,
            dtype=totals.dtype,
            device=totals.device,
            device_indexes=totals.device_indexes,
            wrappers=wrappers,
            traits=tuple(sorted(traits)),
            looks=len(looks),
            checkpointed_looks=checkpointed,
            parts=parts_of(looks, trees),
            inputs=inputs,
            fixed_shapes=fixed_shapes,
            tokens=tokens_of(
                [batch for _, batch in forward.rows],
                forward.calls,
                "sequences" in traits,
                "embeddings" in traits,
            ),
            settings=Settings(
                precision=self._precision(totals),
                tf32=switches.tf32,
                compiled=compiled or denied,
                attention=next(filter(None, (tree.attention for tree in trees)), None),
                activation_checkpointing=checkpointed > 0 or (None if compiled else denied),
                optimizer=optimizer.name if optimizer else None,
                optimizer_implementation=optimizer and optimizer.implementation(totals.device),
                cudnn_benchmark=switches.cudnn_benchmark,
                deterministic=switches.deterministic,
                threads=self._flags.threads(),
            ),
            can_fuse=bool(optimizer and optimizer.can_fuse),
            unreadable=tuple(unreadable),
        )
        if now() >= self._next_check:
            self._next_check = now() + _CHECK_EVERY
            self._frames.check_codes_again()
        with suppress(Unreadable):
            forward.roots.forget_the_changed()
        return reading

    def _inputs(self) -> tuple[tuple[BatchTensor, ...], bool | None]:
        """Those of a whole model or else of the part that runs most, and if they stay alike."""
        receivers = Counter(receiver for receiver, _ in self._forward.inputs)
        chosen = max(receivers, key=lambda each: (not each[1], receivers[each]), default=None)
        seen = [inputs for receiver, inputs in self._forward.inputs if receiver == chosen]
        if not seen:
            return (), None
        # A look that ends in a wrapper lacks the arguments' names.
        by_frequency = [names for names, _ in Counter(map(tuple, seen)).most_common()]
        alike = [names for names in by_frequency if len(names) == len(by_frequency[0])]
        names = min(alike, key=lambda names: not {"input", "input[0]"}.isdisjoint(names))
        seen = [inputs for inputs in seen if tuple(inputs) == names]
        # An epoch's last batch may be short, and one look may be torn.
        shapes = [tuple((name, each.shape) for name, each in inputs.items()) for inputs in seen]
        usual, count = Counter(shapes).most_common(1)[0]
        fixed = count >= 0.9 * len(seen) and len(set(shapes)) <= 3
        latest = seen[shapes.index(usual)] if fixed else seen[-1]
        described = tuple(BatchTensor(n, t.shape, t.dtype, t.device) for n, t in latest.items())
        return described, fixed if described and len(seen) >= _ENOUGH_TO_DENY else None

    def _precision(self, totals: Totals) -> Precision | None:
        forward = self._forward
        halves = sum(look.dtype in _HALF for look in forward.looks)
        if totals.dtype in _HALF:
            return cast(Precision, totals.dtype)
        if any(forward.autocast) or halves > 1:
            return "mixed"
        # A compiled region hides its autocast, so the layers themselves must have been seen.
        inside = sum(bool(look.part and look.dtype) for look in forward.looks)
        sure = forward.autocast and inside >= _ENOUGH_TO_DENY and not halves
        return (
            cast(Precision, totals.dtype) if sure and totals.dtype in get_args(Precision) else None
        )
