"""Hugging Face's Accelerate."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="Accelerate",
    phases={
        "checkpoint": (Pattern("accelerate/accelerator.py", "save_state|save_model"),),
        "data": (Pattern("accelerate/data_loader.py"),),
        "backward": (Pattern("accelerate/accelerator.py", "backward"),),
        "optimizer": (Pattern("accelerate/optimizer.py"),),
    },
)
