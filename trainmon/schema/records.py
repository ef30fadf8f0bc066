"""The part of a tick that is read from the job's own timed records. It holds none of their text."""

from typing import Literal

from msgspec import Struct

from trainmon.schema.outlook import LossValue

LoggedKind = Literal["validation", "checkpoint"]


class Saved(Struct, frozen=True, array_like=True):
    """A checkpoint of this run that is still on the disk."""

    wall_time: float
    bytes: int


class Saving(Struct, frozen=True, omit_defaults=True):
    """Where the job saves."""

    folder: str
    free_bytes: int | None
    checkpoints: tuple[Saved, ...] = ()
    """The latest, oldest first."""
    deletes_older: bool | None = None
    """It overwrites or removes its older checkpoints, so that they do not add up."""


class Mark(Struct, frozen=True, array_like=True):
    """A moment of the run."""

    wall_time: float
    rate: float | None
    """Since the mark before, with any pauses. It counts the log's steps, which may be epochs."""
    loss: float | None
    learning_rate: float | None


class LoggedPause(Struct, frozen=True, array_like=True):
    """A pause that a record names."""

    kind: LoggedKind
    end: float
    """A wall time."""
    seconds: float
    margin: float
    """By how much `seconds` may be off, either way."""
    step: int | None
    stops_training: bool = True
    """False for a save that may have run in the background."""


class Timeline(Struct, frozen=True, omit_defaults=True):
    """What this process did before watching began. It is read once."""

    read_at: float
    """A wall time."""
    marks: tuple[Mark, ...] = ()
    """Oldest first."""
    pauses: tuple[LoggedPause, ...] = ()
    """The latest of each kind, oldest first."""
    is_interpolated: bool = False
    """The record has steps and few times, so most times are worked out."""


class Records(Struct, frozen=True, omit_defaults=True):
    """The latest look. Ticks carry it along until the next."""

    saving: Saving | None = None
    timeline: Timeline | None = None
    loss: LossValue | None = None
    """The latest that was logged."""
    learning_rate: float | None = None
