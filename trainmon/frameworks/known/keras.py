"""Keras, on its torch backend."""

from collections.abc import Mapping

from trainmon.frameworks.counting import LoopObject, RunCount
from trainmon.frameworks.dialect import Change, Dialect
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


class KerasDialect(Dialect):
    @property
    def splits_the_data(self) -> bool:
        return self.runs(_PY_DATASET)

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
    setting_names=("workers",),
)
