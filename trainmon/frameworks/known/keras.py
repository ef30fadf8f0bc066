"""Keras, on its torch backend."""

from trainmon.frameworks.counting import LoopObject, RunCount
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

_TRAINER = "keras/src/backend/torch/trainer.py"

FRAMEWORK = Framework(
    name="Keras",
    phases={
        "validation": (Pattern(_TRAINER, "evaluate"),),
        "checkpoint": (
            Pattern("keras/src/saving/"),
            Pattern("keras/src/callbacks/model_checkpoint.py", "_save_model"),
        ),
        "data": (
            Pattern(("keras/src/trainers/data_adapters/", "keras/src/trainers/epoch_iterator.py")),
        ),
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
    settings={"num_workers": "workers"},
    workers_of_own_data_set=True,
)
