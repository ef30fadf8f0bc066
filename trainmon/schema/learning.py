"""The part of a tick that holds the loss and the learning rate, and no other tensor's value."""

from msgspec import Struct


class LossReading(Struct, frozen=True, omit_defaults=True):
    time: float
    name: str
    value: float | None
    """None if it is not finite."""
    not_finite: int = 0
    """How many readings in a row, up to this one, were not."""
    since: float | None = None
    """The time of the first of those."""
    is_named: bool = True
    """False for what a library passed to backward, which it may have scaled."""


class Learning(Struct, frozen=True, omit_defaults=True):
    """The latest readings. Ticks carry them along until the next."""

    loss: LossReading | None = None
    learning_rate: float | None = None
