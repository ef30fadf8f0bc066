"""PyTorch-Ignite's Engine, which both trains and evaluates."""

from trainmon.frameworks.counting import RunCount
from trainmon.frameworks.dialect import Change, Dialect, Half, Pause, Rarer
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

_ENGINE = "ignite/engine/engine.py"
_STOCK_STEPS = "ignite/engine/__init__.py"
_STOCK_UPDATE = Pattern(_STOCK_STEPS, "update")
_BUILDER = "create_supervised_trainer"
_RUN = (RunCount("run", "epochs", "self.state.epoch", "self.state.max_epochs", is_begun=True),)
_LOGGERS = "base", "clearml", "mlflow", "neptune", "tensorboard", "tqdm", "wandb"


class EngineDialect(Dialect):
    def less_often(self, pause: Pause, rarer: Rarer) -> Change | None:
        """The engine keeps `every` in a closure, so only the factor is known."""
        times = rarer.times
        return Change(
            words=f"multiply every= by {times} in the event that its handler is attached to, "
            f"as in Events.EPOCH_COMPLETED(every={times}) for one that has none"
        )

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        if dtype == "float16" and self.runs(_STOCK_UPDATE):
            return Change({"amp_mode": "amp", "scaler": True}, _BUILDER)
        return super().mixed_precision(dtype, is_fused)

    def copy_without_waiting(self, is_pinned: bool | None) -> Change | None:
        if not self.runs(_STOCK_UPDATE):
            return super().copy_without_waiting(is_pinned)
        pinning = "Give the DataLoader pin_memory=True too."
        if self.options.get("non_blocking"):
            return None if is_pinned else Change({"pin_memory": True}, "DataLoader")
        return Change({"non_blocking": True}, _BUILDER, also=None if is_pinned else pinning)


FRAMEWORK = Framework(
    name="Ignite",
    phases={
        "validation": (Pattern(_STOCK_STEPS, "evaluate_step"),),
        "checkpoint": (Pattern("ignite/handlers/checkpoint.py", "__call__"),),
        "logging": (Pattern(tuple(f"ignite/handlers/{each}_logger.py" for each in _LOGGERS)),),
        "transfer": (Pattern("ignite/utils.py", "convert_tensor"),),
    },
    trainer=(Pattern(_ENGINE, "run"),),
    dialect=EngineDialect,
    calls=(_BUILDER,),
    runs={_ENGINE: _RUN},
    options={_STOCK_STEPS: {"non_blocking": "non_blocking"}},
    feeds={_ENGINE: "self._dataloader_iter"},
)
