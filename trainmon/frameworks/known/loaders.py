"""Libraries in which all the time is data loading."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

_PACKAGES = ("webdataset", "torchdata", "streaming", "litdata", "prefetch_generator")

FRAMEWORK = Framework(
    name="a loader",
    phases={"data": tuple(Pattern(f"{each}/") for each in _PACKAGES)},
)
