"""MONAI: its data sets, which serve any loop, and its engines, which build on Ignite's."""

from dataclasses import replace

from trainmon.frameworks.dialect import Change, Half, Pause, Rarer, patience_price
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.insides import LoadingFrames
from trainmon.frameworks.known.ignite import EngineDialect
from trainmon.frameworks.pattern import Pattern

_TRAINER, _DATA_SETS = "monai/engines/trainer.py", "monai/data/dataset.py"
_TRAINING = Pattern(_TRAINER, "run")
_SUPERVISED = Pattern(_TRAINER, "_compute_pred_loss")
_UNCACHED = Pattern(_DATA_SETS, r"Dataset\._transform")
_IN_MEMORY = Pattern(_DATA_SETS, r"CacheDataset\._transform")
_ON_DISK = Pattern(_DATA_SETS, "_cachecheck|_post_transform")
_SCHEDULES: dict[Pause, tuple[Pattern, str, str]] = {
    "validation": (
        Pattern("monai/handlers/validation_handler.py"),
        "ValidationHandler",
        "interval",
    ),
    "checkpoint": (
        Pattern("monai/handlers/checkpoint_saver.py", "interval_completed"),
        "CheckpointSaver",
        "save_interval",
    ),
}
"""The frame that shows a handler at work, its class, and its setting."""
_OF_THE_VALIDATOR = "self._event_handlers[ValidationHandler].validator._event_handlers"
_OPTIONS = {
    "amp": "self.amp",
    "non_blocking": "self.non_blocking",
    "interval": "self._event_handlers[ValidationHandler].interval",
    "save_interval": "self._event_handlers[CheckpointSaver].save_interval",
    "patience": f"{_OF_THE_VALIDATOR}[EarlyStopHandler].patience",
    "scheduler": f"{_OF_THE_VALIDATOR}[LrScheduleHandler].epoch_level",
}
_SAFE_TO_CACHE = "the volumes fit in memory, and any random Transform of yours is a Randomizable"
_COUNTS_VALIDATIONS = "Any handler of the validator, such as for early stopping, runs as seldom."


class MonaiDialect(EngineDialect):
    @property
    def is_cached(self) -> bool:
        """A CacheDataset falls back on the plain one for the items that it does not hold."""
        return (self.runs(_IN_MEMORY) or self.runs(_ON_DISK)) and not self.runs(_UNCACHED)

    @property
    def reacts_to_validation(self) -> bool:
        return "patience" in self.options or "scheduler" in self.options

    def cache(self) -> Change | None:
        if not self.runs(_UNCACHED):
            return None
        if self.runs(_IN_MEMORY):
            also = "Remove any cache_num."
            return Change({"cache_rate": 1.0}, "CacheDataset", condition=_SAFE_TO_CACHE, also=also)
        return Change(
            words="use CacheDataset in place of Dataset, with the same arguments",
            condition=_SAFE_TO_CACHE,
            also="PersistentDataset keeps them on a disk instead.",
        )

    def less_often(self, pause: Pause, rarer: Rarer) -> Change | None:
        if pause not in _SCHEDULES or not self.runs(_SCHEDULES[pause][0]):
            return None if self.runs(_TRAINING) else super().less_often(pause, rarer)
        _, handler, setting = _SCHEDULES[pause]
        if not (every := self.number(setting)):
            also = _COUNTS_VALIDATIONS if pause == "validation" else None
            words = f"multiply the {setting} of {handler} by {rarer.times}"
            return Change(call=handler, words=words, also=also)
        change = Change({setting: every * rarer.times}, handler)
        if pause != "validation" or not self.reacts_to_validation:
            return change
        price = f"The scheduler counts validations, and so reacts {rarer.times} times later."
        if patience := self.number("patience"):
            price = patience_price("patience", patience, rarer.times)
        return replace(change, effect="training", price=price)

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        if not self.runs(_TRAINING):
            return super().mixed_precision(dtype, is_fused)
        if self.options.get("amp") is not False or not self.runs(_SUPERVISED):
            return None
        if dtype == "float16":
            return Change({"amp": True}, "SupervisedTrainer")
        words = 'set amp=True and amp_kwargs={"dtype": torch.bfloat16}'
        return Change(call="SupervisedTrainer", words=words)

    def copy_without_waiting(self, is_pinned: bool | None) -> Change | None:
        if not self.runs(_TRAINING):
            return super().copy_without_waiting(is_pinned)
        if self.options.get("non_blocking"):
            return None if is_pinned else Change({"pin_memory": True}, "DataLoader")
        also = None if is_pinned else "Give the DataLoader pin_memory=True too."
        return Change({"non_blocking": True}, "SupervisedTrainer", also=also)


FRAMEWORK = Framework(
    name="MONAI",
    phases={
        "validation": (
            Pattern("monai/engines/evaluator.py", "run"),
            Pattern("monai/inferers/utils.py", "sliding_window_inference"),
        ),
        "checkpoint": (Pattern("monai/handlers/checkpoint_saver.py"),),
        "data": (Pattern("monai/data/thread_buffer.py", "__iter__"),),
        "logging": (
            Pattern("monai/handlers/stats_handler.py"),
            Pattern("monai/handlers/tensorboard_handlers.py"),
            Pattern("monai/handlers/mlflow_handler.py"),
            Pattern("monai/visualize/img2tensorboard.py"),
        ),
        "transfer": (Pattern("monai/engines/utils.py", "default_prepare_batch"),),
    },
    trainer=(_TRAINING,),
    computes_loss=(_SUPERVISED,),
    loading=LoadingFrames(
        passes_on=(Pattern("monai/transforms/", "_?apply_transform|execute_compose"),)
    ),
    dialect=MonaiDialect,
    in_use=(Pattern("monai/"),),
    calls=("SupervisedTrainer", "CacheDataset", "ValidationHandler", "CheckpointSaver"),
    setting_names=("val_interval", "save_interval"),
    options={_TRAINER: _OPTIONS},
)
