"""Hugging Face's data sets."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.insides import LoadingFrames
from trainmon.frameworks.pattern import Pattern

_DATA_SETS = "datasets/arrow_dataset.py", "datasets/iterable_dataset.py"

FRAMEWORK = Framework(
    name="Datasets",
    phases={"data": (Pattern("datasets/", "__iter__|iter|__getitems?__"),)},
    loading=LoadingFrames(
        starts=(Pattern(_DATA_SETS, "__getitems?__|_*iter_*"),),
        decodes=(
            Pattern(("datasets/features/audio.py", "datasets/features/video.py"), "decode_example"),
        ),
        passes_on=(
            Pattern((*_DATA_SETS, "datasets/table.py")),
            Pattern(("datasets/formatting/", "datasets/features/", "datasets/utils/")),
        ),
    ),
)
