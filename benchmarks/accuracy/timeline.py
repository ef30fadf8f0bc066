"""The harness's side of the timers: the log that a job writes, and the truth drawn from it."""

import mmap
import os
from bisect import bisect_right
from collections import Counter
from itertools import pairwise, takewhile

from benchmarks.accuracy.timers.phase_timers import EVENT

_MOST_EVENTS = 2_000_000


class Timeline:
    def __init__(self) -> None:
        self.descriptor = os.memfd_create("timers")
        self.path = f"/proc/{os.getpid()}/fd/{self.descriptor}"
        os.ftruncate(self.descriptor, _MOST_EVENTS * EVENT.size)
        self._log = mmap.mmap(self.descriptor, 0)

    def close(self) -> None:
        self._log.close()
        os.close(self.descriptor)

    def events(self) -> list[tuple[float, str]]:
        written = takewhile(lambda event: event[0], EVENT.iter_unpack(self._log))
        return [(time, name.rstrip(b"\0").decode()) for time, name in written]

    def steps(self) -> list[float]:
        return [time for time, name in self.events() if name == "step"]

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
        changes = [event for event in self.events() if event[1] != "step"]
        seconds: Counter[str] = Counter()
        for (began, phase), (ended, _) in pairwise([*changes, (end, "")]):
            seconds[phase] += max(0.0, min(ended, end) - max(began, start))
        return {phase: round(s / (end - start), 4) for phase, s in seconds.most_common() if s}
