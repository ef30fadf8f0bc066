"""The part of a tick that is read from the job's own timed records. It holds none of their text."""

from msgspec import Struct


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


class Records(Struct, frozen=True, omit_defaults=True):
    """The latest look. Ticks carry it along until the next."""

    saving: Saving | None = None
