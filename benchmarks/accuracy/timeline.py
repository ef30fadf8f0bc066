"""The harness's side of the timers: the log that a job writes, and the truth drawn from it."""

import json
import mmap
import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy.timers.phase_timers import EVENT, NO_SITE

_MOST_EVENTS = 20_000_000
"""Minutes of a job whose model takes microseconds. Only what is written takes memory."""


class Event(NamedTuple):
    time: float
    name: str
    site: int


class TimedCall(NamedTuple):
    phase: str
    lines: tuple[str, ...]
    """The program's own, as `file:line`, outermost first. The last one made the call."""
    share: float


class Timeline:
    def __init__(self, sites: Path) -> None:
        """`sites` is the file in which the job may list its call sites."""
        self.sites = sites
        self._events: list[Event] = []
        self.descriptor = os.memfd_create("timers")
        self.path = f"/proc/{os.getpid()}/fd/{self.descriptor}"
        os.ftruncate(self.descriptor, _MOST_EVENTS * EVENT.size)
        self._log = mmap.mmap(self.descriptor, 0)

    def close(self) -> None:
        self._log.close()
        os.close(self.descriptor)

    def events(self) -> list[Event]:
        # The last one may have been read while it was written.
        del self._events[-1:]
        for offset in range(len(self._events) * EVENT.size, len(self._log), EVENT.size):
            time, name, site = EVENT.unpack_from(self._log, offset)
            if not time:
                break
            self._events.append(Event(time, name.rstrip(b"\0").decode(), site))
        return self._events

    def steps(self) -> list[float]:
        return [event.time for event in self.events() if event.name == "step"]

    def step_rate(self, start: float, end: float) -> float:
        """A step that straddles an edge of the window counts in part."""
        steps = self.steps()

        def done(time: float) -> float:
            whole = bisect_right(steps, time)
            if whole in (0, len(steps)):
                return whole
            return whole + (time - steps[whole - 1]) / (steps[whole] - steps[whole - 1])

        return (done(end) - done(start)) / (end - start)

    def phase_shares(self, start: float, end: float) -> dict[str, float]:
        shares: Counter[str] = Counter()
        for event, share in self._shares(start, end):
            shares[event.name] += share
        return {phase: round(share, 4) for phase, share in shares.most_common()}

    def timed_calls(self, start: float, end: float) -> list[TimedCall]:
        """The phases by call site, costliest first."""
        shares: Counter[tuple[str, int]] = Counter()
        for event, share in self._shares(start, end):
            if event.site != NO_SITE:
                shares[event.name, event.site] += share
        listed = self.sites.read_text().splitlines() if shares else []
        return [
            TimedCall(phase, tuple(json.loads(listed[site - 1])), round(share, 4))
            for (phase, site), share in shares.most_common()
        ]

    def _shares(self, start: float, end: float) -> Iterator[tuple[Event, float]]:
        """Each change of phase, with the share of the window that passed until the next."""
        changes = [event for event in self.events() if event.name != "step"]
        for event, following in pairwise([*changes, Event(end, "", NO_SITE)]):
            seconds = min(following.time, end) - max(event.time, start)
            if seconds > 0:
                yield event, seconds / (end - start)
