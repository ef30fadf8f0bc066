"""OpenMMLab's runner."""

import math
from dataclasses import replace

from trainmon.frameworks.counting import RunCount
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

_OPTIONS = {
    "val_interval": "self.val_interval",
    "val_interval_changes_at": "self.dynamic_milestones[1]",
    "checkpoint_interval": "self._runner._hooks[CheckpointHook].interval",
    "logger_interval": "self._runner._hooks[LoggerHook].interval",
    "saves_by_epoch": "self._runner._hooks[CheckpointHook].by_epoch",
    "val_loop": "self._runner._val_loop",
    "max_iters": "self._max_iters",
    "max_epochs": "self._max_epochs",
    "patience": "self._runner._hooks[EarlyStoppingHook].patience",
    "plateau": "self._runner.param_schedulers[ReduceOnPlateauParamScheduler].patience",
}
_SETTINGS: dict[Pause, tuple[str, str, str]] = {
    "validation": ("val_interval", "val_interval", "train_cfg"),
    "checkpoint": ("checkpoint_interval", "interval", "default_hooks.checkpoint"),
    "logging": ("logger_interval", "interval", "default_hooks.logger"),
}
"""The option that is read, the setting, and its place in the config."""
_ACCUMULATION = "self.optim_wrapper._accumulative_counts"


class RunnerDialect(Dialect):
    @property
    def reacts_to_validation(self) -> bool:
        return "patience" in self.options or "plateau" in self.options

    def cadence(self, pause: Pause) -> Cadence | None:
        every = self.number(_SETTINGS[pause][0])
        by_epoch = (self.number("max_epochs") or 1) > 1
        if pause == "checkpoint":
            by_epoch = bool(self.options.get("saves_by_epoch"))
        elif "val_loop" in self.options:  # Only None can be read of it.
            return None
        return Cadence(every, "epochs" if by_epoch else "batches") if every and every > 0 else None

    def less_often(self, pause: Pause, rarer: Rarer) -> Change | None:
        """Each interval counts epochs or iterations, as its loop or hook does."""
        option, setting, place = _SETTINGS[pause]
        if (every := self.number(option)) is None or every < 1:
            return None
        wider = every * rarer.times
        # An epoch that is shorter than the interval logs once all the same.
        if pause == "logging" and wider > self._epoch_batches():
            return None
        change = Change({setting: wider}, words=f"set {setting}={wider} in {place}")
        return self._validating(change, rarer.times) if pause == "validation" else change

    def _epoch_batches(self) -> float:
        """A loop by iteration is one long epoch."""
        iterations, epochs = self.number("max_iters"), self.number("max_epochs")
        return iterations / epochs if iterations and epochs else math.inf

    def _validating(self, change: Change, times: int) -> Change:
        if "val_interval_changes_at" in self.options:
            change = Change(words="widen val_interval and each of dynamic_intervals in train_cfg")
        if patience := self.number("patience"):
            price = patience_price("patience", patience, times)
            return replace(change, effect="training", price=price)
        if "plateau" in self.options:
            return replace(change, effect="training", price=plateau_price(times))
        return change

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        return Change(
            {"type": "AmpOptimWrapper", "dtype": dtype},
            words=f'set type="AmpOptimWrapper" and dtype="{dtype}" in optim_wrapper',
        )


FRAMEWORK = Framework(
    name="mmengine",
    phases={
        "validation": (
            Pattern("mmengine/runner/loops.py", r"(Val|Test)Loop\.\w+"),
            Pattern("mmengine/", "val_step|test_step"),
            Pattern("mmengine/evaluator/"),
        ),
        "checkpoint": (Pattern("mmengine/hooks/checkpoint_hook.py", r"_save_\w+"),),
        "data": (Pattern("mmengine/runner/loops.py", "__next__"),),
        "logging": (Pattern("mmengine/hooks/logger_hook.py"), Pattern("mmengine/visualization/")),
        "optimizer": (Pattern("mmengine/optim/optimizer/", "step|zero_grad|_clip_grad"),),
    },
    trainer=(Pattern("mmengine/runner/runner.py", "train"),),
    runs={
        "mmengine/runner/loops.py": (
            RunCount("run_epoch", "epochs", "self._epoch", "self._max_epochs"),
        ),
        "mmengine/runner/runner.py": (
            RunCount(
                "train",
                "optimizer",
                "self._train_loop._iter",
                "self._train_loop._max_iters",
                per=_ACCUMULATION,
            ),
            RunCount("train", "accumulation", _ACCUMULATION),
        ),
    },
    dialect=RunnerDialect,
    setting_names=("val_interval",),
    options={"mmengine/runner/loops.py": _OPTIONS},
)
