"""The table of one other host, which a `trainmon top` there sends as a line of JSON each time."""

import math
import re
import selectors
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from trainmon.probes.clock import now
from trainmon.probes.masking.patterns import printable
from trainmon.recording.format import Refused
from trainmon.schema.top import Top, TopRow
from trainmon.sources import failures
from trainmon.sources.link import Link
from trainmon.sources.routes import Route

_SILENT_AFTER, _CUT_AFTER = 15.0, 60.0  # Seconds. It sends every 3.
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 120.0  # Seconds between tries, which double.
_LONGEST_LINE = 8 << 20  # Bytes. A thousand jobs take less.
_PREAMBLE_KEPT = 4096
_START = b'{"schema":'
_TOO_OLD = re.compile(r"no such command\W+top", re.I)


class Destination(NamedTuple):
    route: Route
    again: Route | None
    """After a lost connection. It never prompts."""
    slurm_job: str | None = None
    """As people see it, such as 4711_3."""


class TableLines:
    """Decodes what a collector sends, and skips what a login prints."""

    finished = False

    def __init__(self) -> None:
        self.preamble, self._unfinished = b"", b""

    def feed(self, data: bytes) -> Iterator[Top]:
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        if len(self._unfinished) > _LONGEST_LINE:
            raise Refused("is not a table of jobs")
        for line in lines:
            if (start := line.find(_START)) < 0:
                self.preamble = (self.preamble + line + b"\n")[-_PREAMBLE_KEPT:]
                continue
            try:
                yield msgspec.convert(_printable(msgspec.json.decode(line[start:])), Top)
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                raise Refused("is not a table of jobs") from error


def _printable(value: Any) -> Any:
    """Another host's text must not reach the terminal as escape codes."""
    if isinstance(value, dict):
        return {name: _printable(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_printable, value))
    return printable(value) if isinstance(value, str) else value


class Peer:
    """A lost connection is made again. One that never worked is given up."""

    def __init__(self, destination: Destination, selector: selectors.BaseSelector) -> None:
        self.destination, self._selector = destination, selector
        self.has_answered = False
        self._top: Top | None = None
        self._failure: str | None = None
        self._pause, self._next_try = _FIRST_PAUSE, math.inf
        self._open(destination.route)

    @property
    def is_connecting(self) -> bool:
        return not (self.has_answered or self._link.over)

    @property
    def is_awaited(self) -> bool:
        """Its first round is still to be finished, and can be."""
        is_done = self._top is not None and self._top.complete
        return not (is_done or self._link.over or self._is_long_silent)

    @property
    def has_failed(self) -> bool:
        return self._failure is not None or self._is_long_silent

    @property
    def _is_long_silent(self) -> bool:
        return not self._link.over and now() - self._link.heard > _CUT_AFTER

    def jobs(self) -> list[TopRow]:
        silence, rows = now() - self._link.heard, []
        for row in self._top.jobs if self._top else ():
            age = row.seconds_since_look
            age = None if age is None else round(age + silence, 1)
            slurm_job = self.destination.slurm_job or row.slurm_job
            rows.append(replace(row, seconds_since_look=age, slurm_job=slurm_job))
        return rows

    def problems(self) -> list[str]:
        if self._failure:
            return [self._failure]
        if not self._link.over and now() - self._link.heard > _SILENT_AFTER:
            return ["It has stopped answering." if self._top else "It has not answered yet."]
        return self._top.problems if self._top else []

    def tend(self) -> None:
        """About once a second, after all that has arrived was read."""
        link = self._link
        link.keep_alive()
        if self.destination.again and now() >= self._next_try:
            link.close(now())
            self._open(self.destination.again)
        elif self._is_long_silent and self.destination.route.may_be_cut:
            link.fault = "It does not answer."
            link.cut()

    def ask_to_end(self) -> None:
        self._link.ask_to_end()

    def close(self, deadline: float) -> None:
        self._link.close(deadline)

    def _open(self, route: Route) -> None:
        self._link: Link[TableLines] = Link(
            self._selector, TableLines(), self._take, self._link_ended
        )
        self._next_try = math.inf
        self._link.start(route, route.attempts[0])

    def _take(self, top: Top) -> None:
        self._top, self._failure, self.has_answered = top, None, True
        # Only bit by bit, so that a link that keeps dropping is not tried ever so often.
        self._pause = max(_FIRST_PAUSE, self._pause - _FIRST_PAUSE / 2)

    def _link_ended(self) -> None:
        self._top, self._failure = None, None
        if self.destination.slurm_job and failures.job_is_gone(self._link.said):
            return
        self._failure = self._reason()
        if self.has_answered:
            self._failure = f"The connection was lost. {self._failure}"
            self._next_try = now() + self._pause
            self._pause = min(_LONGEST_PAUSE, 2 * self._pause)

    def _reason(self) -> str:
        link = self._link
        if link.fault:
            return link.fault
        if _TOO_OLD.search(link.said):
            return "The trainmon there is too old for `top`: upgrade it."
        if failures.lacks_trainmon(link.said):
            return "trainmon is not installed there, or is not on its PATH."
        reason = printable(failures.reason_in(link.said, self.destination.route))
        return f"{reason or f'Its command ended with status {link.status}'}."
