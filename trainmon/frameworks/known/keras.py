"""Keras, on its torch backend."""

from collections.abc import Mapping
from dataclasses import replace

from trainmon.frameworks.counting import LoopObject, RunCount
from trainmon.frameworks.dialect import (
    Cadence,
    Change,
    Dialect,
    Half,
    Pause,
    Rarer,
    patience_price,
    plateau_price,
)
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.insides import LayerLists, LoadingFrames
from trainmon.frameworks.pattern import Pattern
from trainmon.schema.report import Value

_TRAINER = "keras/src/backend/torch/trainer.py"
_ADAPTERS = "keras/src/trainers/data_adapters/"
_PY_DATASET = Pattern(f"{_ADAPTERS}py_dataset_adapter.py")
_ARRAY_ADAPTER = Pattern(
    (f"{_ADAPTERS}array_data_adapter.py", f"{_ADAPTERS}generator_data_adapter.py")
)
"""Keras builds these loaders itself, and has no setting for their workers."""
_OPTIONS = {
    "validation_freq": "validation_freq",
    "validation_data": "validation_data",
    "steps_per_epoch": "epoch_iterator.steps_per_epoch",
    "epoch_batches": "epoch_iterator._num_batches",
    "save_freq": "callbacks.callbacks[ModelCheckpoint].save_freq",
    "save_best_only": "callbacks.callbacks[ModelCheckpoint].save_best_only",
    "monitor": "callbacks.callbacks[ModelCheckpoint].monitor",
    "patience": "callbacks.callbacks[EarlyStopping].patience",
    "plateau": "callbacks.callbacks[ReduceLROnPlateau].patience",
}
_NAMED_WITHOUT_METRICS = "ModelCheckpoint's file name holds no validation metric"


class KerasDialect(Dialect):
    @property
    def splits_the_data(self) -> bool:
        return self.runs(_PY_DATASET)

    @property
    def reacts_to_validation(self) -> bool:
        return "patience" in self.options or "plateau" in self.options

    def loader(self, arguments: Mapping[str, Value]) -> Change | None:
        if not self.runs(_PY_DATASET):
            return None if self.runs(_ARRAY_ADAPTER) else super().loader(arguments)
        if not (workers := arguments.get("num_workers")):
            return None
        words = f"give the PyDataset workers={workers} and use_multiprocessing=True"
        return Change({"workers": workers, "use_multiprocessing": True}, words=words)

    def worker_counts(self, cores: int) -> range:
        """To a PyDataset, one worker means the trainer itself."""
        counts = super().worker_counts(cores)
        if self.runs(_ARRAY_ADAPTER):
            return range(0)
        return counts[1:] if self.runs(_PY_DATASET) else counts

    def cadence(self, pause: Pause) -> Cadence | None:
        if pause == "validation":
            epochs = self.number("validation_freq")
            has_data = "validation_data" not in self.options  # Only None can be read of it.
            return Cadence(epochs, "epochs") if epochs and has_data else None
        saves = self.options.get("save_freq") == "epoch" and not self.options.get("save_best_only")
        return Cadence(1, "epochs") if saves else None

    def less_often(self, pause: Pause, rarer: Rarer) -> Change | None:
        """Where its metric is missing, `save_best_only` saves anyway, and over the best model."""
        by_validation = str(self.options.get("monitor", "val_")).startswith("val_")
        if pause == "logging" or (self.options.get("save_best_only") and by_validation):
            return None
        return self._validating(rarer.times) if pause == "validation" else self._saving(rarer.times)

    def _validating(self, times: int) -> Change | None:
        if not (epochs := self.number("validation_freq")):
            return None
        change = Change(
            {"validation_freq": epochs * times},
            words=f"pass validation_freq={epochs * times} to fit",
            condition=_NAMED_WITHOUT_METRICS if "save_freq" in self.options else None,
        )
        if patience := self.number("patience"):
            price = patience_price("patience", patience, times)
            return replace(change, effect="training", price=price)
        if "plateau" in self.options:
            return replace(change, effect="training", price=plateau_price(times))
        return change

    def _saving(self, times: int) -> Change | None:
        """A number counts batches, and the save then comes before the epoch's validation."""
        if batches := self.number("save_freq"):
            return Change({"save_freq": batches * times}, "ModelCheckpoint")
        batches = self.number("steps_per_epoch") or self.number("epoch_batches")
        if not batches or self.options.get("save_freq") != "epoch":
            return None
        settings = {"save_freq": batches * times}
        return Change(settings, "ModelCheckpoint", condition=_NAMED_WITHOUT_METRICS)

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        function, policy = "keras.mixed_precision.set_global_policy", f"mixed_{dtype}"
        words = f'call {function}("{policy}") before building the model'
        also = "A model that is loaded whole keeps its old policy, so resume from its weights."
        return Change({function: policy}, words=words, also=also)

    def compile(self) -> Change | None:
        """Its own `model.compile()`, without arguments, would drop the optimizer and the loss."""
        return Change({"jit_compile": True}, words="add jit_compile=True to the call of compile")


FRAMEWORK = Framework(
    name="Keras",
    phases={
        "validation": (Pattern(_TRAINER, "evaluate"),),
        "checkpoint": (
            Pattern("keras/src/saving/"),
            Pattern("keras/src/callbacks/model_checkpoint.py", "_save_model"),
        ),
        "data": (Pattern((_ADAPTERS, "keras/src/trainers/epoch_iterator.py")),),
        "logging": (Pattern(("keras/src/utils/progbar.py", "keras/src/callbacks/tensorboard.py")),),
        "optimizer": (Pattern(("keras/src/optimizers/", "keras/src/backend/torch/optimizers/")),),
        "forward": (
            Pattern(("keras/src/losses/", "keras/src/metrics/")),
            Pattern("keras/src/layers/layer.py", "__call__"),
            Pattern(_TRAINER, "train_step"),
        ),
    },
    trainer=(Pattern(_TRAINER, "fit"),),
    loops={
        _TRAINER: LoopObject(
            function="fit",
            total="self.optimizer._iterations._value",
            in_epoch="begin_step",
            epoch_length=("epoch_iterator.steps_per_epoch", "epoch_iterator._num_batches"),
            batches="epoch_iterator",
            batch_size="epoch_iterator.data_adapter._batch_size",
            from_zero=True,
        )
    },
    runs={
        _TRAINER: (
            RunCount("fit", "epochs", "epoch", "epochs"),
            RunCount("fit", "accumulation", "self.optimizer.gradient_accumulation_steps"),
        )
    },
    layer_lists={
        "KerasSaveable": LayerLists(
            children="_layers",
            weights=("_trainable_variables", "_non_trainable_variables"),
            name="name",
            tensor="_value",
            hidden="_functional",  # A Sequential runs its layers through a Functional.
        )
    },
    loading=LoadingFrames(
        starts=(Pattern(_PY_DATASET.path, "get_index"),),
        awaits=(Pattern(_PY_DATASET.path, "get"),),
        passes_on=(Pattern(_ADAPTERS),),
    ),
    dialect=KerasDialect,
    calls=("ModelCheckpoint",),
    setting_names=("workers", "validation_freq", "save_freq"),
    options={_TRAINER: _OPTIONS},
)
