"""Recognises a frame by its file and name."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from trainmon.origin import origin_of
from trainmon.records.samples import Frame, Stack


class Pattern(NamedTuple):
    """Line numbers change between versions, so a pattern has only a path and a name."""

    path: str
    """A piece of the file's path. Empty stands for any file outside torch and Python itself."""
    name: str = ".*"
    """The bare name or, with a dot in it, the qualified one that Python 3.11 and later give."""

    def matches(self, frame: Frame) -> bool:
        if self.path:
            in_file = self.path in frame.file
        else:
            in_file = origin_of(frame.file) in ("user", "library")
        name = frame.function if r"\." in self.name else frame.name
        return in_file and re.fullmatch(self.name, name) is not None

    def found_in(self, stack: Stack) -> bool:
        return first_match((self,), stack) is not None


def any_found(rows: tuple[Pattern, ...], stack: Stack) -> bool:
    return first_match(rows, stack) is not None


@lru_cache(maxsize=16384)
def first_match(rows: tuple[Pattern, ...], stack: Stack) -> int | None:
    """The index of the outermost frame that any row matches."""
    return next((index for index, frame in enumerate(stack) if _matches(rows, frame)), None)


@lru_cache(maxsize=16384)
def _matches(rows: Iterable[Pattern], frame: Frame) -> bool:
    return any(row.matches(frame) for row in rows)
