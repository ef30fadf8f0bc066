"""Shows on a terminal how far a snapshot has come."""

import sys
from collections.abc import Iterable, Iterator

from trainmon.cli.output import say
from trainmon.cli.terminal import can_redraw
from trainmon.schema.round import TickOrRound

_BAR = 24


def with_progress(readings: Iterable[TickOrRound], duration: float) -> Iterator[TickOrRound]:
    if not can_redraw(sys.stderr):
        yield from readings
        return
    began, line = None, ""
    try:
        for reading in readings:
            began = reading.time if began is None else began
            seconds = min(duration, reading.time - began)
            bar = "#" * round(_BAR * seconds / duration)
            _rewrite(line := f"[{bar:.<{_BAR}}] {seconds:.0f} of {duration:g} s")
            yield reading
    finally:
        _rewrite(f"{' ' * (len(line) + len('^C'))}\r")


def _rewrite(line: str) -> None:
    say(f"\r{line}", end="")
