"""Hugging Face's data sets."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="Datasets",
    phases={"data": (Pattern("datasets/", "__iter__|iter|__getitems?__"),)},
)
