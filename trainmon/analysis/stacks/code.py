"""Reads stacks as the user would: which line is theirs, and what it calls."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from trainmon.analysis.stacks import patterns
from trainmon.frameworks.catalogue import TRAINERS
from trainmon.frameworks.pattern import Pattern, any_found, first_match
from trainmon.origin import is_own, origin_of, package_of
from trainmon.schema.progress import Loop
from trainmon.schema.report import Location
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.tick import Flow, SourceLine, Tag

_INNER_SCOPE = re.compile(r"(\.<locals>)?\.<(listcomp|dictcomp|setcomp|genexpr|lambda)>")
# A class says more than these methods of it do.
_GENERIC_METHODS = {"forward", "__call__", "filter", "apply", "transform", "_transform"}
_CONTAINERS = {"Compose", "Sequential", "Module", "Image", "Transform", "BasicTransform", "OneOf"}
_GENERAL = {"numpy", "scipy", "pandas", "PIL", "cv2", "sklearn", "pyarrow", "h5py", "fsspec"}
"""The time that they take is their caller's to change."""
_MOST_REMEMBERED = 4096  # Stacks. A window holds fewer, and a week would hold ever more.
_FETCHING = Pattern(patterns.FETCH.path)
_DISPATCHER = "torch/_ops.py"
_PLUMBING = re.compile(r"<.*>|_.*|inner|wrap\w*|decorate_\w+")


class LoopAt(NamedTuple):
    file: str
    function: str
    loop: Loop


class Code:
    """What the ticks have said of the job's source."""

    def __init__(self, lines: Iterable[SourceLine], root: str | None = None) -> None:
        self._lines: dict[tuple[str, int], SourceLine] = {}
        self._loops: dict[Frame, tuple[LoopAt, ...]] = {}
        self._sites: dict[Stack, Frame | None] = {}
        self.root = root
        self.add(lines)

    def add(self, lines: Iterable[SourceLine]) -> set[tuple[str, int]]:
        """The places that are new, or whose syntax is."""
        news = set()
        for each in lines:
            place = each.file, each.line
            old, self._lines[place] = self._lines.get(place), each
            if old is not each and (old is None or _syntax(old) != _syntax(each)):
                news.add(place)
        if news:
            self._loops.clear()
            self._sites.clear()
        return news

    @property
    def lines(self) -> list[SourceLine]:
        return list(self._lines.values())

    def line(self, frame: Frame) -> SourceLine | None:
        return self._lines.get((frame.file, frame.line))

    def tag(self, frame: Frame) -> Tag | None:
        line = self.line(frame)
        return line.tag if line else None

    def flow(self, frame: Frame) -> Flow | None:
        line = self.line(frame)
        return line.flow if line else None

    def location(self, frame: Frame) -> Location:
        line = self.line(frame)
        text = line.text if line and line.text else None
        return Location(frame.file, frame.line, function_name(frame), text)

    def site(self, stack: Stack) -> Frame | None:
        """The innermost line that a person can act on.

        That is their own, unless it only starts a library's training loop or data set.
        """
        if stack not in self._sites:
            if len(self._sites) > _MOST_REMEMBERED:
                self._sites.clear()
            self._sites[stack] = self._site(stack)
        return self._sites[stack]

    def is_own(self, frame: Frame) -> bool:
        return is_own(frame.file, self.root)

    def _site(self, stack: Stack) -> Frame | None:
        own = max((depth for depth, f in enumerate(stack) if self.is_own(f)), default=-1)
        beneath = stack[own + 1 :]
        libraries = [f for f in beneath if origin_of(f.file) in ("library", "user")]
        # A handler may run its trainer's engine again, to evaluate.
        if own >= 0 and any_found(TRAINERS, stack[:own]) and any_found(TRAINERS, beneath):
            return stack[own]
        if hosts := self._hosting_packages(beneath):
            return next(f for f in reversed(libraries) if package_of(f.file) in hosts)
        if own >= 0:
            return stack[own]
        special = (f for f in reversed(libraries) if package_of(f.file) not in _GENERAL)
        return next(special, next(reversed(libraries), None))

    def _hosting_packages(self, frames: Stack) -> set[str]:
        """Those that hold the training loop, the data set or, beneath such a loop, the model."""
        hosts: set[str] = set()
        for caller, frame in zip((None, *frames), frames, strict=False):
            if origin_of(frame.file) not in ("library", "user"):
                continue
            trains = any(at.loop.trains for at in self.loops_at(frame))
            # A transform is a module too, but it is the data set that chooses it.
            in_the_model = hosts and not _FETCHING.found_in(frames)
            called_by = (_FETCHING, *([patterns.MODULE_CALL] if in_the_model else []))
            is_called = caller is not None and any_found(called_by, (caller,))
            if trains or is_called or any_found(TRAINERS, (frame,)):
                hosts.add(package_of(frame.file))
        return hosts - _GENERAL

    def loops(self, stack: Stack) -> list[LoopAt]:
        """Every loop that a stack is inside, outermost first."""
        return [at for frame in stack for at in self.loops_at(frame)]

    def loops_at(self, frame: Frame) -> tuple[LoopAt, ...]:
        if frame not in self._loops:
            loops = line.loops if (line := self.line(frame)) else ()
            self._loops[frame] = tuple(LoopAt(frame.file, frame.function, each) for each in loops)
        return self._loops[frame]

    def loop_headed_by(self, frame: Frame) -> LoopAt | None:
        return next((at for at in self.loops_at(frame) if at.loop.line == frame.line), None)


def _syntax(line: SourceLine) -> tuple[object, ...]:
    return line.tag, line.loops, line.flow


@lru_cache(maxsize=4096)
def function_name(frame: Frame) -> str:
    return _INNER_SCOPE.sub("", frame.function).replace(".<locals>", "")


def class_of(frame: Frame) -> tuple[str, str] | None:
    """Its file and its name, which Python gives from 3.11."""
    name, dot, _ = frame.function.partition(".")
    return (frame.file, name) if dot else None


def depth_of(site: Frame, stack: Stack) -> int:
    """How many frames lead down to the innermost `site`, itself included."""
    return len(stack) - stack[::-1].index(site)


@lru_cache(maxsize=4096)
def callee(stack: Stack, site: Frame) -> str | None:
    """The most telling name among the library frames that `site` calls."""
    beneath = tuple(f for f in stack[depth_of(site, stack) :] if not f.file.endswith(_DISPATCHER))
    if patterns.IMPORT.found_in(beneath):
        return "an import"
    if patterns.DISTRIBUTION_CHECKS.found_in(beneath):
        return "a check of torch.distributions"
    if patterns.LOADER.found_in(beneath) and not patterns.FETCH.found_in(beneath):
        return "the DataLoader"
    beneath = beneath[(first_match((patterns.FETCH,), beneath) or -1) + 1 :]
    for frame in reversed(beneath):
        owner = frame.function.rpartition(".")[0].rpartition(".")[2]
        if frame.name in _GENERIC_METHODS and owner.isidentifier() and owner not in _CONTAINERS:
            return owner
    named = (
        function_name(frame)
        for frame in beneath
        if not (_PLUMBING.fullmatch(frame.name) or frame.name in _GENERIC_METHODS)
        and "<locals>" not in frame.function  # a decorator's wrapper
    )
    return next(named, None)
