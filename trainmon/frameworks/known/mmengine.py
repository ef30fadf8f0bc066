"""OpenMMLab's runner."""

from trainmon.frameworks.dialect import Change, Dialect, Pause, Rarer
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

_OPTIONS = {
    "val_interval": "self.val_interval",
    "checkpoint_interval": "self._runner._hooks[CheckpointHook].interval",
    "logger_interval": "self._runner._hooks[LoggerHook].interval",
}


class RunnerDialect(Dialect):
    def less_often(self, pause: Pause, rarer: Rarer) -> Change | None:
        """Each interval counts epochs or iterations, as its loop or hook does."""
        option, setting, place = {
            "validation": ("val_interval", "val_interval", "train_cfg"),
            "checkpoint": ("checkpoint_interval", "interval", "default_hooks.checkpoint"),
            "logging": ("logger_interval", "interval", "default_hooks.logger"),
        }[pause]
        if (every := self.number(option)) is None or every < 1:
            return None
        wider = every * rarer.times
        return Change({setting: wider}, words=f"set {setting}={wider} in {place}")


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
    dialect=RunnerDialect,
    setting_names=("val_interval",),
    options={"mmengine/runner/loops.py": _OPTIONS},
)
