"""Ticks from a job on this host."""

import math
import threading
from collections.abc import Callable, Iterator

from trainmon.errors import UserError
from trainmon.probes.budget import GLANCE, Budget
from trainmon.probes.clock import now
from trainmon.probes.collector import Collector
from trainmon.probes.host_reader import HostReader
from trainmon.probes.linux.target import find_target
from trainmon.probes.ranks.finder import JobFinder
from trainmon.schema.round import TickOrRound

STUCK = "Reading this job hangs, as when it is stuck on a dead mount."


class LiveSource:
    """Checks the PID at once, and samples while it is iterated. The first tick is the baseline."""

    def __init__(
        self,
        pid: int,
        duration: float = math.inf,
        native: bool = False,
        goes_on: Callable[[], bool] = lambda: True,
        named: bool = True,
        budget: Budget | None = None,
        unwrap: bool = True,
        host: HostReader | None = None,
    ) -> None:
        self._budget, self._host = budget or Budget(), host
        if host and pid in host.stuck:
            raise UserError(STUCK)
        lineage = host.readable(host.lineage()) if host else None
        self._finder = JobFinder(find_target(pid), unwrap, lineage)
        self.name = f"PID {self._finder.root.pid}"
        self._duration, self._goes_on, self._named = duration, goes_on, named
        self._stop = threading.Event()
        self._native_at_the_end = native
        self._collector: Collector | None = None

    def take_native(self) -> None:
        if self._collector:
            self._collector.request_native()

    def refresh(self) -> None:
        if self._collector:
            self._collector.refresh()

    def stop(self) -> None:
        self._stop.set()

    def __iter__(self) -> Iterator[TickOrRound]:
        collector = self._collector = Collector(self._finder, self._budget, self._named, self._host)
        try:
            tick = collector.tick()
            end, last = tick.time + self._duration, False
            yield tick
            while not (last or tick.ended):
                due = tick.time + self._budget.tick_seconds
                # A sliver of a tick at the end would give wild rates.
                last = due + GLANCE.tick_seconds / 2 >= end
                last |= self._stop.wait(max(0.0, (end if last else due) - now()))
                last |= not self._goes_on()
                tick = collector.tick(last, native=last and self._native_at_the_end)
                yield tick
        finally:
            collector.close()
