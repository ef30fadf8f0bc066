"""What every source of ticks offers, and the pace that they share."""

from collections.abc import Callable, Iterator
from typing import Protocol

from trainmon.records.round import Beat

QUICK_INTERVAL = 0.5
_QUICK_START, _INTERVAL = 4.0, 1.0


class Source(Protocol):
    name: str
    """What is watched, as in "Watching PID 7"."""

    @property
    def take_native(self) -> Callable[[], None] | None:
        """Pauses the job for one native dump, which a later tick holds. From any thread."""

    def stop(self) -> None:
        """Makes the next tick the last. It may be called from any thread."""

    def __iter__(self) -> Iterator[Beat]: ...


def interval(age: float) -> float:
    return QUICK_INTERVAL if age < _QUICK_START else _INTERVAL
