"""The model, its batches and its settings, as the report and the rules see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import Shares, only
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.frameworks.pattern import Pattern, any_found
from trainmon.schema.model import Batch, Model, ModelPart
from trainmon.schema.model_reading import ModelReading, Padding
from trainmon.schema.pace import Steps
from trainmon.schema.tick import Tick

_FEWEST_LOOKS = 20
_UPDATE = (Pattern("torch/optim/", "step|_single_tensor_.*|_multi_tensor_.*"),)
_UNREADABLE = {
    "tensors": "The model's parameters could not be read: their layout did not check out.",
    "flags": "TF32, cudnn.benchmark and deterministic mode cannot be read in this build of torch.",
    "size": "The model has more modules or parameters than trainmon reads, so its parameters are "
    "not counted, and some of its parts are not listed.",
    "depth": "The model's modules are nested more deeply than trainmon lists. The time of the "
    "deepest counts towards the modules that hold them.",
    "packed": "The model's parameters are not counted: some are quantized and packed, in a form "
    "that does not tell their number.",
    "sliced": "The model's parameters are not counted: this rank holds only a slice of them.",
}


@dataclass(frozen=True)
class ModelSummary:
    reading: ModelReading
    trainer: TrainerTime | None
    steps: Steps | None

    @property
    def on_cpu(self) -> bool:
        return self.reading.device == "cpu"

    @property
    def on_cuda(self) -> bool:
        return self.reading.device == "cuda"

    @property
    def padding(self) -> Padding | None:
        return self.reading.tokens.padding if self.reading.tokens else None

    @property
    def padding_margin(self) -> float:
        """Half a 95% interval. A few batches may be alike by chance."""
        if not (padding := self.padding):
            return 0.0
        return float(2 * max(padding.deviation, 0.05) / padding.batches**0.5)

    @property
    def tokens_per_second(self) -> float | None:
        tokens = self.reading.tokens
        if not (tokens and tokens.per_batch and self.steps):
            return None
        return round(tokens.per_batch * self.steps.per_second, 1)

    @cached_property
    def update(self) -> Shares:
        """The optimizer's own arithmetic, without clipping, zeroing or a closure."""
        stacks = self.trainer.within("optimizer") if self.trainer else {}
        return only(stacks, lambda stack: any_found(_UPDATE, stack[-3:]))

    @cached_property
    def recomputation(self) -> Shares:
        stacks = self.trainer.within("backward") if self.trainer else {}
        return only(stacks, patterns.is_recomputing)

    @property
    def model(self) -> Model:
        reading = self.reading
        return Model(
            name=reading.name,
            parameters=reading.parameters,
            trainable_parameters=reading.trainable_parameters,
            dtype=reading.dtype,
            device=reading.device,
            parts=self._parts(),
            time_is="computing"
            if self.on_cpu
            else "launching or waiting"
            if reading.device
            else None,
            wrappers=reading.wrappers,
            samples=reading.looks,
        )

    @property
    def batch(self) -> Batch | None:
        if not self.reading.inputs:
            return None
        return Batch(list(self.reading.inputs), self.padding.share if self.padding else None)

    @property
    def notes(self) -> list[str]:
        return [_UNREADABLE[each] for each in self.reading.unreadable]

    def _parts(self) -> list[ModelPart]:
        if (looks := self.reading.looks) < _FEWEST_LOOKS:
            return []
        whole = self._forward_milliseconds()
        return [
            ModelPart(
                part.name,
                part.type,
                round(part.looks / looks, 3),
                round(whole * part.looks / looks, 3) if whole else None,
            )
            for part in self.reading.parts
        ]

    def _forward_milliseconds(self) -> float | None:
        if not (self.trainer and self.steps and self.steps.per_second):
            return None
        stacks = self.trainer.within("forward", "sync", "transfer")
        in_modules = only(stacks, patterns.MODULE_CALL.found_in)
        return 1000 * sum(in_modules.values()) / self.steps.per_second


def latest_reading(ticks: Sequence[Tick]) -> ModelReading | None:
    return next((tick.model for tick in reversed(ticks) if tick.model), None)
