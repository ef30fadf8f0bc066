"""tf.data, a loader."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="tf.data",
    phases={"data": (Pattern("tensorflow/python/data/"),)},
    loads_out_of_sight=True,
)
