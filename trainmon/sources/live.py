"""Ticks from a job on this host."""

import math
import threading
from collections.abc import Callable, Iterator

from trainmon.probes.clock import now
from trainmon.probes.collector import Collector
from trainmon.probes.target import find_target
from trainmon.records.tick import Tick

_QUICK_START, _QUICK_INTERVAL, _INTERVAL = 4.0, 0.5, 1.0


class LiveSource:
    """Checks the PID at once, and samples while it is iterated. The first tick is the baseline."""

    def __init__(
        self,
        pid: int,
        duration: float = math.inf,
        native: bool = False,
        goes_on: Callable[[], bool] = lambda: True,
    ) -> None:
        self._target = find_target(pid)
        self.pid = self._target.pid
        self._duration, self._goes_on = duration, goes_on
        self._stop = threading.Event()
        self._native_at_the_end = native
        self._collector: Collector | None = None

    def take_native(self) -> None:
        """Pauses the job for one native dump, which a later tick holds. From any thread."""
        if self._collector:
            self._collector.native.request()

    def stop(self) -> None:
        """Makes the next tick the last. It may be called from any thread."""
        self._stop.set()

    def __iter__(self) -> Iterator[Tick]:
        collector = self._collector = Collector(self._target)
        try:
            tick = collector.tick()
            began, last = tick.time, False
            end = began + self._duration
            yield tick
            while not (last or tick.ended):
                due = tick.time + (_QUICK_INTERVAL if now() - began < _QUICK_START else _INTERVAL)
                # A sliver of a tick at the end would give wild rates.
                last = due + _QUICK_INTERVAL / 2 >= end
                last |= self._stop.wait(max(0.0, (end if last else due) - now()))
                last |= not self._goes_on()
                tick = collector.tick(last, native=last and self._native_at_the_end)
                yield tick
        finally:
            collector.close()
