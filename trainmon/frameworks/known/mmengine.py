"""OpenMMLab's runner."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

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
    settings={"validation_interval": "val_interval"},
)
