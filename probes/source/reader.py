"""Reads the job's source files, as the job sees them, to describe the lines that it runs."""

import logging
import os
import platform
import stat
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from functools import cached_property
from importlib.util import decode_source

from msgspec.structs import replace

from trainmon.frameworks.catalogue import INNERMOST
from trainmon.frameworks.pattern import first_match
from trainmon.origin import origin_of
from trainmon.probes.clock import now
from trainmon.probes.linux.job_files import open_for
from trainmon.probes.linux.paths import seen_by
from trainmon.probes.linux.target import Target
from trainmon.probes.masking.literals import without_literals
from trainmon.probes.masking.numbers import without_codes
from trainmon.probes.masking.patterns import mask_source
from trainmon.probes.source.builders import Builders, read_builders
from trainmon.probes.source.notebook import Notebook, has_no_file
from trainmon.probes.source.syncs import PACKING, TORCH_WITH_SYNCS
from trainmon.probes.source.syntax import LoopHeader, Syntax, read_syntax
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.tick import AROUND, PARSED_MIB, READ_MIB, SourceGap, SourceLine, Tag

_log = logging.getLogger(__name__)
_LONGEST_LINE = 200
_PARSE_TIME, _CALM_PARSE_CORES = 0.03, 0.005
_START_TIME_ERROR = 0.05
_PATIENCE, _MOST_STUCK = 0.4, 4


class _File:
    def __init__(self, source: str) -> None:
        self._source, self._large = source, len(source) > PARSED_MIB << 20
        self.syntax = Syntax() if self._large else read_syntax(source)
        self._training_lines: set[int] = set()

    def learn_that_it_trains(self, lines: set[int]) -> bool:
        """Whether that changes what is known of the file."""
        lines = lines - self._training_lines
        self._training_lines |= lines
        news = any(self.syntax.covers(n) and self.syntax.flow_at(n) != "backward" for n in lines)
        if news:
            self.syntax = read_syntax(self._source, self._training_lines)
        return news

    def gap(self, path: str) -> SourceGap:
        if self._large:
            return SourceGap(path, "too_large_to_parse")
        lines = tuple((each[0], each[-1]) for each in self.syntax.skipped)
        return SourceGap(path, "syntax", lines, platform.python_version())

    @cached_property
    def builders(self) -> Builders:
        return Builders() if self._large else read_builders(self._source)

    @cached_property
    def lines(self) -> list[str]:
        return without_literals(self._source, self.syntax.parsed)


class SourceReader:
    """Each file is read once, so an edit made while we watch changes nothing."""

    def __init__(self, target: Target) -> None:
        self.pid = target.pid
        """Whose view of the files is used. Ranks share a reader, and any of them will do."""
        self._started = time.time() - (now() - target.started) + _START_TIME_ERROR
        self._files: dict[str, _File | None] = {}
        self._lines: dict[tuple[str, int], SourceLine | None] = {}
        self._loading, self._parsing_paid_at = threading.Lock(), 0.0
        self._awaited: dict[str, Future[str | None]] = {}
        self.edited: tuple[str, ...] = ()
        self.unreadable: tuple[str, ...] = ()
        self.gaps: tuple[SourceGap, ...] = ()

    @property
    def stuck(self) -> str | None:
        """A file whose mount hangs."""
        return next((path for path, text in self._awaited.copy().items() if not text.done()), None)

    def describe(self, stacks: Sequence[Stack], calm: bool = False) -> tuple[SourceLine, ...]:
        """Libraries can be huge. Those that do not fit this tick's time wait for a later one.

        One file may take many ticks' time, so in `calm` a rest pays for it before the next.
        """
        began, known = time.thread_time(), len(self._files)
        enough = began if calm and now() < self._parsing_paid_at else began + _PARSE_TIME
        self._learn_what_trains(stacks)
        read = [[(f.file, f.line) for f in _worth_reading(stack)] for stack in stacks]
        places = dict.fromkeys(place for stack in read for place in stack)
        for path, line in places:
            affordable = path in self._files or time.thread_time() < enough
            if (path, line) not in self._lines and (affordable or origin_of(path) == "user"):
                found = self._describe(path, line)
                if path in self._files:
                    self._lines[path, line] = found
        if calm and len(self._files) > known:
            self._parsing_paid_at = now() + (time.thread_time() - began) / _CALM_PARSE_CORES
        # A line that keeps the graph may be too quick ever to be sampled.
        for path, line in [each for each in places if origin_of(each[0]) == "user"]:
            loops = found.loops if (found := self._lines.get((path, line))) else ()
            for place in ((path, each.line) for loop in loops for each in loop.keeps):
                places[place] = None
                if place not in self._lines:
                    self._lines[place] = self._describe(*place)
        # A finding may name any line of the user's, but of a library only the innermost.
        outside = ([at for at in stack if origin_of(at[0]) != "torch"] for stack in read)
        shown = {next(filter(self._lines.get, reversed(stack)), None) for stack in outside}
        for place in places:
            found = self._lines.get(place)
            if found and not found.around and (place in shown or origin_of(found.file) == "user"):
                self._lines[place] = replace(found, around=self._around(*place))
        return tuple(found for place in places if (found := self._lines.get(place)))

    def headers_at(self, path: str, line: int, may_parse: bool) -> list[LoopHeader] | None:
        """The loops around a line, outermost first. None where the source cannot be read."""
        wanted = may_parse or origin_of(path) == "user"
        file = self._file(path) if wanted else self._files.get(path)
        if file is None or origin_of(path) == "torch" or not file.syntax.covers(line):
            return None
        return list(file.syntax.headers.get(line, ()))

    def tag_at(self, path: str, line: int) -> Tag | None:
        """A library's file is not parsed for this alone."""
        file = self._file(path) if origin_of(path) == "user" else self._files.get(path)
        operation = file.syntax.operations.get(line) if file else None
        return operation.tag if operation else None

    def builders(self, path: str) -> Builders:
        return file.builders if (file := self._file(path)) else Builders()

    def _learn_what_trains(self, stacks: Sequence[Stack]) -> None:
        """The user's lines above a call of backward, in whatever file that call is."""
        lines: dict[str, set[int]] = defaultdict(set)
        for stack in stacks:
            for frame in stack[: first_match(INNERMOST["backward"], stack) or 0]:
                if origin_of(frame.file) == "user":
                    lines[frame.file].add(frame.line)
        for path, numbers in lines.items():
            if (file := self._file(path)) and file.learn_that_it_trains(numbers):
                self._lines = {at: each for at, each in self._lines.items() if at[0] != path}

    def _describe(self, path: str, line: int) -> SourceLine | None:
        file = self._file(path)
        if file is None or not 0 < line <= len(file.lines):
            return None
        text = _shown(file.lines, line).strip()
        tag, call = file.syntax.operations.get(line, (None, None))
        if origin_of(path) == "torch":
            waits = tag == "sync" or (tag == "copy" and PACKING.covers(path))
            return SourceLine(path, line, text, "sync", call) if waits else None
        loops, flow = file.syntax.loops_at(line), file.syntax.flow_at(line)
        return SourceLine(path, line, text, tag, call, loops, flow=flow)

    def _around(self, path: str, line: int) -> tuple[str, ...]:
        lines = file.lines if (file := self._files[path]) else []
        numbers = range(max(1, line - AROUND), min(len(lines), line + AROUND) + 1)
        return tuple(_shown(lines, each) for each in numbers)

    def _file(self, path: str) -> _File | None:
        if path not in self._files:
            with self._loading:  # Two threads ask, and a large file is too dear to parse twice.
                if path not in self._files and (text := self._text(path)).done():
                    source = text.result()
                    file = self._files[path] = _File(source) if source else None
                    if file and not file.syntax.parsed and origin_of(path) == "user":
                        self.gaps = (*self.gaps, file.gap(path))
                    self._awaited.pop(path, None)
        return self._files.get(path)

    def _text(self, path: str) -> "Future[str | None]":
        """Each file on a thread of its own, so that a mount that hangs costs only its files."""
        text: Future[str | None] = Future()
        if origin_of(path) not in ("user", "library") and not TORCH_WITH_SYNCS.covers(path):
            text.set_result(None)
        elif (
            path not in self._awaited
            and sum(not t.done() for t in self._awaited.values()) < _MOST_STUCK
        ):
            thread = threading.Thread(target=lambda: text.set_result(self._load(path)), daemon=True)
            thread.start()
            thread.join(_PATIENCE)
            self._awaited[path] = text
        return self._awaited.get(path, text)

    def _load(self, path: str) -> str | None:
        seen_by_job = seen_by(self.pid, path)
        try:
            if has_no_file(path):
                return Notebook.of_process(self.pid).source(path)
            status = os.stat(seen_by_job)
            if not stat.S_ISREG(status.st_mode):
                return None
            own = origin_of(path) == "user"
            if status.st_size > (READ_MIB if own else PARSED_MIB) << 20:
                if own:
                    self.gaps = (*self.gaps, SourceGap(path, "too_large_to_read"))
                return None
            if status.st_mtime > self._started:
                self.edited = (*self.edited, path)
                return None
            if (file := open_for(self.pid, path)) is None:
                raise PermissionError(path)
            with file:
                return decode_source(file.read())
        except (OSError, SyntaxError, ValueError, LookupError):
            _log.debug("Reading %s failed", path, exc_info=True)
            if path.endswith(".py") and origin_of(path) == "user":
                self.unreadable = (*self.unreadable, path)
            return None


def _shown(lines: list[str], number: int) -> str:
    before = lines[number - 2][-_LONGEST_LINE:] if number > 1 else ""
    text = lines[number - 1][: 10 * _LONGEST_LINE].expandtabs(4).rstrip()
    masked = mask_source(text, before)[: 2 * _LONGEST_LINE]
    return without_codes(masked, before)[:_LONGEST_LINE]


def _worth_reading(stack: Stack) -> Iterable[Frame]:
    """An import passes through hundreds of library files that never matter again."""
    importing = any("importlib._bootstrap" in frame.file for frame in stack)
    return (frame for frame in stack if not importing or origin_of(frame.file) == "user")
