"""Shows on a terminal how far a snapshot has come."""

import os
import sys
from collections.abc import Iterable, Iterator

from trainmon.cli.output import say
from trainmon.records.round import Beat

_BAR = 24


def with_progress(beats: Iterable[Beat], duration: float) -> Iterator[Beat]:
    if not (sys.stderr and sys.stderr.isatty()) or os.environ.get("TERM") == "dumb":
        yield from beats
        return
    began, line = None, ""
    try:
        for beat in beats:
            began = beat.time if began is None else began
            seconds = min(duration, beat.time - began)
            bar = "#" * round(_BAR * seconds / duration)
            _rewrite(line := f"[{bar:.<{_BAR}}] {seconds:.0f} of {duration:g} s")
            yield beat
    finally:
        _rewrite(f"{' ' * (len(line) + len('^C'))}\r")


def _rewrite(line: str) -> None:
    say(f"\r{line}", end="")
