"""Recognises a frame by its file and name."""

import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from trainmon.origin import import_path, origin_of
from trainmon.schema.samples import Frame, Stack


class Pattern(NamedTuple):
    """Line numbers change between versions, so a pattern has only a path and a name."""

    path: str | tuple[str, ...]
    """How the file's import path begins. Empty stands for any file outside torch and Python."""
    name: str = ".*"
    """The bare name or, with a dot in it, the qualified one that Python 3.11 and later give."""

    def matches(self, frame: Frame) -> bool:
        name = frame.function if r"\." in self.name else frame.name
        return self.covers(frame.file) and re.fullmatch(self.name, name) is not None

    def covers(self, file: str) -> bool:
        if not self.path:
            return origin_of(file) in ("user", "library")
        if (installed := import_path(file)) is not None:
            return installed.startswith(self.path)
        # A library may run from a checkout, but a folder's name alone may well be the user's.
        paths = (self.path,) if isinstance(self.path, str) else self.path
        return any(_is_telling(path) and f"/{path}" in file for path in paths)

    def found_in(self, stack: Stack) -> bool:
        return first_match((self,), stack) is not None


def _is_telling(path: str) -> bool:
    package, _, rest = path.partition("/")
    names_a_file = rest.endswith(".py") and package not in sys.stdlib_module_names
    return names_a_file or (package == "torch" and bool(rest))


def any_found(rows: tuple[Pattern, ...], stack: Stack) -> bool:
    return first_match(rows, stack) is not None


@lru_cache(maxsize=16384)
def first_match(rows: tuple[Pattern, ...], stack: Stack) -> int | None:
    """The index of the outermost frame that any row matches."""
    return next((index for index, frame in enumerate(stack) if _matches(rows, frame)), None)


@lru_cache(maxsize=16384)
def _matches(rows: Iterable[Pattern], frame: Frame) -> bool:
    return any(row.matches(frame) for row in rows)
