"""DALI, a loader."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="DALI",
    phases={"data": (Pattern("nvidia/dali/"),)},
    loads_out_of_sight=True,
)
