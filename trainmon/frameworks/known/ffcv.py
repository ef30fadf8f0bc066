"""FFCV, a loader."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="FFCV",
    phases={"data": (Pattern("ffcv/"),)},
    loads_out_of_sight=True,
)
