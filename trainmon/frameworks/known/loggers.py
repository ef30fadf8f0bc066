"""Loggers, experiment trackers and plotting libraries."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

_ONLY_LOG = ("tensorboardX", "matplotlib", "seaborn", "plotly", "loguru", "visdom")
_TRACKERS = ("wandb", "mlflow", "neptune", "comet_ml", "clearml", "aim")

FRAMEWORK = Framework(
    name="a logger",
    phases={
        "logging": (
            Pattern("logging/__init__.py"),
            Pattern("wandb/sdk/data_types/"),
            *(Pattern(f"{each}/") for each in _ONLY_LOG),
            *(
                Pattern(f"{each}/", r"_?log|log_\w+|report_\w+|track|upload\w*")
                for each in _TRACKERS
            ),
        )
    },
)
