"""The part of a tick that says what the job may still use."""

from msgspec import Struct


class Allowance(Struct, frozen=True, omit_defaults=True):
    ends_at: float | None = None
    """The wall time at which the scheduler will end the job."""
