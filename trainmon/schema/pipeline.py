"""The stages that make a sample: as a tick holds them, and as a report does."""

from typing import Literal

from msgspec import Struct

from trainmon.schema.samples import Frame
from trainmon.schema.setup import Option

Size = tuple[int, int]
"""An image's width and height."""
READ, DECODE, COLLATE = "read", "decode", "collate"


class StageCount(Struct, frozen=True, omit_defaults=True):
    """How often loading was caught in one stage."""

    name: str
    count: int
    input_size: Size | None = None
    """The median by area."""
    format: str | None = None
    """Of the files that are decoded, such as `JPEG`."""
    within: tuple[str, ...] = ()
    """The lists of transforms around it, outermost first."""
    built_at: Frame | None = None
    is_own: bool = False
    """The user wrote it."""


class PipelineReading(Struct, frozen=True, omit_defaults=True):
    """The latest look at loading. Ticks carry it along until the next."""

    stages: tuple[StageCount, ...]
    sample_size: Size | None = None
    data_set: str | None = None
    built_at: Frame | None = None
    """The user's line that builds the data set or, failing that, the loader."""
    builds: Literal["data set", "loader"] = "data set"
    workers_flag: Option | None = None
    """What the source passes to a DataLoader as `num_workers`."""
    loader_built_at: Frame | None = None


class Stage(Struct, frozen=True):
    name: str
    """A transform's class or function, or `read`, `decode` or `collate`."""
    share: float
    """Of loading time."""
    ms_per_sample: float | None
    input_size: Size | None
    within: tuple[str, ...] = ()
