"""Lightning, under either of its package names."""

import math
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
from trainmon.frameworks.pattern import Pattern
from trainmon.schema.report import Value


def _frames(path: str, name: str = ".*") -> tuple[Pattern, ...]:
    return Pattern(f"lightning/pytorch/{path}", name), Pattern(f"pytorch_lightning/{path}", name)


_TRAINING_STEP = _frames("strategies/strategy.py", "training_step")
_UPDATES = "self.epoch_loop.automatic_optimization.optim_progress.optimizer.step.total.completed"
_OPTIONS = {
    name: f"self.trainer.{path}"
    for name, path in {
        "val_check_interval": "val_check_interval",
        "val_check_batch": "val_check_batch",
        "check_val_every_n_epoch": "check_val_every_n_epoch",
        "log_every_n_steps": "log_every_n_steps",
        "gradient_clip_val": "gradient_clip_val",
        "precision": "_accelerator_connector._precision_flag",
        "patience": "callbacks[EarlyStopping].patience",
        "every_n_train_steps": "callbacks[ModelCheckpoint]._every_n_train_steps",
        "every_n_epochs": "callbacks[ModelCheckpoint]._every_n_epochs",
        "plateau": "_accelerator_connector.strategy.lr_scheduler_configs[0].reduce_on_plateau",
    }.items()
} | {
    "epoch_batches": "self.max_batches",
    "validation_batches": "self.epoch_loop.val_loop._max_batches[0]",
}
_NEW_STATE_KEY = "On resuming, the callback forgets its best models, as its interval is in its key."


class LightningDialect(Dialect):
    @property
    def reacts_to_validation(self) -> bool:
        return "patience" in self.options or bool(self.options.get("plateau"))

    def cadence(self, pause: Pause) -> Cadence | None:
        if pause == "checkpoint" and (steps := self.number("every_n_train_steps")):
            return Cadence(steps, "updates", "ModelCheckpoint")
        if pause != "validation" or not self.options.get("validation_batches"):
            return None
        batches, epochs = self.number("val_check_batch"), self.number("check_val_every_n_epoch")
        if epochs and batches in (None, self.number("epoch_batches")):
            is_by_time = "val_check_batch" in self.options and batches is None
            return None if is_by_time else Cadence(epochs, "epochs", "Trainer")
        if not batches or (epochs or 1) > 1:
            return None
        return Cadence(batches, "batches of an epoch" if epochs else "batches", "Trainer")

    def less_often(self, pause: Pause, rarer: Rarer) -> Change | None:
        if pause == "validation":
            return self._validating(rarer.times)
        if pause == "logging":
            steps = self.number("log_every_n_steps")
            return Change({"log_every_n_steps": steps * rarer.times}, "Trainer") if steps else None
        if steps := self.number("every_n_train_steps"):
            settings = {"every_n_train_steps": steps * rarer.times}
        elif epochs := self._epochs_between_saves():
            settings = {"every_n_epochs": epochs * rarer.times}
        else:
            return None
        return Change(settings, "ModelCheckpoint", also=_NEW_STATE_KEY)

    def _epochs_between_saves(self) -> int | None:
        """It saves only in an epoch that validates, and `every_n_epochs` may never meet one."""
        every, validates = self.number("every_n_epochs"), self.number("check_val_every_n_epoch")
        if every and validates:
            return math.lcm(every, validates)
        batches, in_an_epoch = self.number("val_check_batch"), self.number("epoch_batches")
        return every if batches and in_an_epoch and batches <= in_an_epoch else None

    def _validating(self, times: int) -> Change | None:
        if (settings := self._validation_settings(times)) is None:
            return None
        change = Change(settings, "Trainer")
        if self.options.get("plateau"):
            # It raises an error after an epoch that has not logged its metric.
            words = "widen the interval, and give the plateau scheduler the same frequency"
            price = plateau_price(times)
            return Change(words=words, call="Trainer", effect="training", price=price)
        if (self.number("every_n_epochs") or 0) > 1:
            also = "Give ModelCheckpoint every_n_epochs=1, since it saves only after a validation."
            change = replace(change, also=also)
        if patience := self.number("patience"):
            price = patience_price("patience", patience, times)
            return replace(change, effect="training", price=price)
        if self.number("every_n_epochs"):
            return replace(change, price="ModelCheckpoint then saves only as often.")
        return change

    def _validation_settings(self, times: int) -> dict[str, Value] | None:
        """An interval in batches may be longer than an epoch only if epochs are not counted."""
        interval, epochs = (
            self.options.get("val_check_interval"),
            self.number("check_val_every_n_epoch"),
        )
        if isinstance(interval, float) and interval == 1.0 and epochs:
            return {"check_val_every_n_epoch": epochs * times}
        batches = self.number("val_check_batch")
        if not batches or (epochs or 1) > 1:
            return None
        if not epochs:
            return {"val_check_interval": batches * times}
        # Each epoch counts its batches anew, so those left over at its end widen one gap.
        in_an_epoch = max(batches, self.number("epoch_batches") or 0)
        wider = round(times * in_an_epoch / (in_an_epoch // batches))
        return {"val_check_interval": wider, "check_val_every_n_epoch": None}

    def compile(self) -> Change | None:
        """`model.compile()` would miss a `training_step` that does not call the module itself."""
        return Change({"torch.compile": True}, words="pass torch.compile(model) to fit")

    def fuse(self, optimizer: str, is_users: bool) -> Change | None:
        """Under mixed precision, Lightning refuses to clip a fused optimizer's gradients."""
        change = super().fuse(optimizer, is_users)
        if change and not {"precision", "gradient_clip_val"} <= self.options.keys():
            return replace(change, condition="it does not clip gradients under mixed precision")
        is_mixed = str(self.options.get("precision")).endswith("mixed")
        return None if is_mixed and self.options.get("gradient_clip_val") else change

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        change = Change(
            {"precision": "bf16-mixed" if dtype == "bfloat16" else "16-mixed"}, "Trainer"
        )
        if is_fused and self.options.get("gradient_clip_val", True):
            return Change(
                words="drop fused=True, which cannot be clipped then, and use mixed precision"
            )
        return change


FRAMEWORK = Framework(
    name="Lightning",
    phases={
        "validation": _frames("loops/evaluation_loop.py"),
        "checkpoint": _frames("trainer/trainer.py", "save_checkpoint"),
        "data": _frames("loops/fetchers.py"),
        "logging": (
            *_frames(
                "trainer/connectors/logger_connector/logger_connector.py",
                "log_metrics|update_train_step_metrics",
            ),
            *_frames("callbacks/progress/"),
        ),
        "backward": _frames("strategies/strategy.py", "backward"),
        "forward": _TRAINING_STEP,
    },
    trainer=_frames("loops/fit_loop.py"),
    computes_loss=_TRAINING_STEP,
    dialect=LightningDialect,
    calls=("Trainer", "ModelCheckpoint"),
    setting_names=("val_check_interval", "check_val_every_n_epoch", "every_n_train_steps"),
    options={"/loops/fit_loop.py": _OPTIONS},
    runs={
        "/loops/fit_loop.py": (
            RunCount("run", "epochs", "self.epoch_progress.current.processed", "self.max_epochs"),
            RunCount("run", "optimizer", _UPDATES, "self.epoch_loop.max_steps"),
            RunCount("run", "accumulation", "self.trainer.accumulate_grad_batches"),
        )
    },
    wrappers={"_FabricModule": "_forward_module"},
    loops={
        "/loops/fit_loop.py": LoopObject(
            function="run",
            total="self.epoch_loop.batch_progress.total.ready",
            in_epoch="self.epoch_loop.batch_progress.current.ready",
            epoch_length=("self.max_batches",),
            batches="self._data_fetcher",
        )
    },
)
