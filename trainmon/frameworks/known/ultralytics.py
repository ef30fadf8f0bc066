"""ultralytics' YOLO trainer."""

from trainmon.frameworks.counting import RunCount
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="ultralytics",
    phases={
        "validation": (Pattern("ultralytics/engine/trainer.py", "validate|final_eval"),),
        "data": (Pattern("ultralytics/data/build.py", "__iter__"),),
        "logging": (
            Pattern("ultralytics/engine/trainer.py", "save_metrics"),
            Pattern("ultralytics/utils/plotting.py"),
            Pattern("ultralytics/utils/callbacks/"),
        ),
        "optimizer": (Pattern("ultralytics/engine/trainer.py", "optimizer_step"),),
    },
    trainer=(Pattern("ultralytics/engine/trainer.py", "_do_train"),),
    runs={
        "ultralytics/engine/trainer.py": (
            RunCount("_do_train", "epochs", "epoch", "self.epochs"),
            RunCount("_do_train", "accumulation", "self.accumulate"),
        )
    },
    settings={"num_workers": "workers", "cache": "cache"},
    limits_workers=True,
)
