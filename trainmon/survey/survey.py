"""What the table of this host and that of several both offer."""

from collections.abc import Iterator
from typing import Protocol

from trainmon.schema.top import Top


class Survey(Protocol):
    @property
    def has_failed(self) -> bool:
        """A whole host or Slurm job is missing from the latest table."""

    def look_again(self, pid: int) -> None:
        """Brings that job's turn forward, as what is shown of it may be out of date."""

    def stop(self) -> None:
        """Ends the iteration. From any thread."""

    def __iter__(self) -> Iterator[Top]:
        """A new table every few seconds."""
