"""What a report says of the whole run: how it learns, its past and its memory. It is public."""

from msgspec import Struct


class LossValue(Struct, frozen=True):
    name: str
    value: float | None
    """None if it is not finite."""
    finite: bool


class EarlierPoint(Struct, frozen=True):
    """One moment from the job's own records. `seconds` are on the clock of `history`."""

    seconds: float
    """Negative before watching began."""
    steps_per_second: float | None
    loss: float | None = None
    learning_rate: float | None = None


class MemoryRow(Struct, frozen=True):
    """The job's memory on the host."""

    used_bytes: int
    limit_bytes: int | None
    """What it may use: its cgroup's limit, or what it holds and the host has free."""
    bytes_per_second: float | None
    """The trend. None until it has been watched for long enough."""
