"""Lightning, under either of its package names."""

from trainmon.frameworks.counting import LoopObject, RunCount
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern


def _frames(path: str, name: str = ".*") -> tuple[Pattern, ...]:
    return Pattern(f"lightning/pytorch/{path}", name), Pattern(f"pytorch_lightning/{path}", name)


_TRAINING_STEP = _frames("strategies/strategy.py", "training_step")
_UPDATES = "self.epoch_loop.automatic_optimization.optim_progress.optimizer.step.total.completed"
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
    in_updates=("checkpoint_interval",),
    settings={
        "precision": "precision",
        "validation_interval": "val_check_interval",
        "checkpoint_interval": "every_n_train_steps",
    },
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
