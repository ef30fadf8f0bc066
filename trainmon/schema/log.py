"""The job's output, as the live screen shows it. It is no part of a tick or a report."""

from typing import NamedTuple


class LogText(NamedTuple):
    """The end of one file, or why there is none."""

    title: str
    lines: tuple[str, ...] = ()
    first: int = 0
    """How many lines were dropped before these, so that a line keeps its number."""
    problem: str | None = None
    """One sentence."""
