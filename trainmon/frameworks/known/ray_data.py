"""Ray Data, a loader."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="Ray Data",
    phases={"data": (Pattern("ray/data/"),)},
    loads_out_of_sight=True,
)
