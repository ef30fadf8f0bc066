"""fastai's Learner and its callbacks."""

from collections.abc import Mapping
from dataclasses import replace

from trainmon.frameworks.counting import LoopObject, RunCount
from trainmon.frameworks.dialect import Cadence, Change, Dialect, Half, Pause, Rarer
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern
from trainmon.schema.report import Value

_LEARNER = "fastai/learner.py"
_CALLBACKS = "self.cbs.items"
_OPTIONS = {
    "indexed": "self.dl.indexed",
    "every_epoch": f"{_CALLBACKS}[SaveModelCallback].every_epoch",
    "monitor": f"{_CALLBACKS}[TrackerCallback].monitor",
    "patience": f"{_CALLBACKS}[EarlyStoppingCallback].patience",
    "plateau": f"{_CALLBACKS}[ReduceLROnPlateau].patience",
}
_HEEDED = "num_workers", "pin_memory"
"""It starts new workers in each epoch, whatever `persistent_workers` says."""
_BUILDERS = "dataloaders", "from_dsets"
_LOGGERS = "progress", "tensorboard", "wandb"


class LearnerDialect(Dialect):
    @property
    def splits_the_data(self) -> bool:
        return self.options.get("indexed") is True

    @property
    def reacts_to_validation(self) -> bool:
        return "patience" in self.options or "plateau" in self.options

    def loader(self, arguments: Mapping[str, Value]) -> Change | None:
        heeded = {name: value for name, value in arguments.items() if name in _HEEDED}
        # Without an index, each worker would take the stream's first items.
        repeats = heeded.get("num_workers", 0) not in (0, 1) and not self.splits_the_data
        if repeats or next(iter(arguments)) not in heeded:
            return None
        return Change(heeded, "|".join(_BUILDERS))

    def cadence(self, pause: Pause) -> Cadence | None:
        every = self.number("every_epoch") if pause == "checkpoint" else None
        return Cadence(every, "epochs", "SaveModelCallback") if every else None

    def less_often(self, pause: Pause, rarer: Rarer) -> Change | None:
        if pause == "validation":
            return self._skipping_validation(rarer.times)
        every = self.options.get("every_epoch")
        # It may be True, which counts as 1. If False, only the best model is saved.
        if pause == "checkpoint" and isinstance(every, int) and every:
            return Change({"every_epoch": every * rarer.times}, "SaveModelCallback")
        return None

    def _skipping_validation(self, times: int) -> Change:
        """It validates after each epoch, and has no setting for that."""
        change = Change(
            words="add a Callback whose before_validate raises CancelValidException "
            f"unless (self.epoch + 1) % {times} == 0"
        )
        if "monitor" not in self.options:
            return change
        also = "First remove the callbacks that monitor a metric, which fail without one."
        price = "Nothing then stops early, lowers the rate or keeps the best model."
        return replace(change, also=also, effect="training", price=price)

    def fuse(self, optimizer: str, is_users: bool) -> Change | None:
        """Its own optimizers have no such setting."""
        return super().fuse(optimizer, is_users) if is_users else None

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        method = "to_bf16" if dtype == "bfloat16" else "to_fp16"
        return Change(words=f"call {method}() on the Learner before fitting")

    def copy_without_waiting(self, is_pinned: bool | None) -> Change | None:
        return None if is_pinned else self.loader({"pin_memory": True})


FRAMEWORK = Framework(
    name="fastai",
    phases={
        "validation": (Pattern(_LEARNER, "_do_epoch_validate"),),
        "checkpoint": (Pattern(_LEARNER, "save|save_model|export"),),
        "data": (Pattern("fastai/data/load.py", "__iter__"),),
        "logging": (
            Pattern(tuple(f"fastai/callback/{each}.py" for each in _LOGGERS)),
            Pattern(_LEARNER, r"Recorder\.\w+"),
        ),
        "transfer": (Pattern("fastai/torch_core.py", "to_device"),),
        "optimizer": (Pattern("fastai/optimizer.py", "step|zero_grad"),),
        "forward": (Pattern("fastai/losses.py"),),
    },
    trainer=(Pattern(_LEARNER, "fit"),),
    dialect=LearnerDialect,
    calls=("SaveModelCallback", *_BUILDERS),
    options={_LEARNER: _OPTIONS},
    runs={_LEARNER: (RunCount("_do_fit", "epochs", "epoch", "self.n_epoch"),)},
    # Validation uses `iter` and `n_iter` too, but not beneath this function.
    loops={
        _LEARNER: LoopObject(
            function="_do_epoch_train",
            total="self.train_iter",
            in_epoch="self.iter",
            epoch_length=("self.n_iter",),
            batch_size="self.dl.bs",
            from_zero=True,
        )
    },
)
