"""What every source of ticks offers."""

from collections.abc import Callable, Iterator
from typing import Protocol

from trainmon.schema.round import TickOrRound


class Source(Protocol):
    name: str
    """What is watched, as in "Watching PID 7"."""

    @property
    def take_native(self) -> Callable[[], None] | None:
        """Pauses the job for one native dump, which a later tick holds. From any thread."""

    def refresh(self) -> None:
        """Asks for the very latest stacks in the next tick. From any thread."""

    def stop(self) -> None:
        """Makes the next tick the last. It may be called from any thread."""

    def __iter__(self) -> Iterator[TickOrRound]: ...
