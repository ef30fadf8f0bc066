"""Whether the job stands still, or has ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from trainmon.analysis.hangs.death import End, end_of
from trainmon.analysis.hangs.ending import ending_of
from trainmon.analysis.hangs.idleness import Idleness, idleness_of
from trainmon.analysis.hangs.spin import Spin, spin_of
from trainmon.analysis.hangs.standstill import (
    Standstill,
    Stays,
    last_advance,
    longest_waits,
    standstill_of,
)
from trainmon.analysis.past import Past
from trainmon.analysis.stacks.code import Code
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.pace import Pace
from trainmon.schema.report import Ending
from trainmon.schema.tick import Tick


@dataclass(frozen=True)
class HangSummary:
    ticks: Sequence[Tick]
    living: Sequence[Tick]
    code: Code
    trainer: TrainerTime | None
    pace: Pace
    past: Past
    without_stacks: bool
    on_gpu: bool

    @cached_property
    def longest_waits(self) -> Stays:
        still, spin = self.past.standstill, self.past.spin
        if self.trainer is None:
            return self.past.longest_waits
        longest = longest_waits(self.trainer, self.past.longest_waits)
        # Only the counters show the end of a stay that outlasted the window, or that repeats.
        counted = self.pace.still_since or 0.0
        if still and _ended_by(max(counted, last_advance(self.living, self.trainer)), still):
            longest[still.site] = max(longest.get(still.site, 0.0), still.seconds)
        if spin and _ended_by(counted, spin):
            longest[spin.loop] = max(longest.get(spin.loop, 0.0), spin.seconds)
        return longest

    @cached_property
    def standstill(self) -> Standstill | None:
        if self.trainer is None:
            return None
        known = self.longest_waits, self.past.standstill, self.pace.still_since
        return standstill_of(self.living, self.trainer, *known)

    @cached_property
    def spin(self) -> Spin | None:
        if self.trainer is None or not self.pace.has_stepped:
            return None
        known = self.pace, self.longest_waits, self.past.spin, self.on_gpu
        return spin_of(self.living, self.trainer, *known)

    @cached_property
    def idleness(self) -> Idleness | None:
        return idleness_of(self.living, self.past.idle_since) if self.without_stacks else None

    @cached_property
    def end(self) -> End | None:
        return end_of(self.ticks)

    @cached_property
    def ending(self) -> Ending | None:
        return self.ending_by(self.end) if self.end else None

    def ending_by(self, end: End) -> Ending:
        """With this trainer's last stacks. A launcher may know more of the `end` than it does."""
        thread = self.trainer.thread_id if self.trainer else None
        return ending_of(end, self.ticks, self.code, thread)


def _ended_by(counted: float, stay: Standstill | Spin) -> bool:
    """The counter moved about when the stay was last seen. Its readings may lag by a tick."""
    return counted > stay.since + stay.seconds - 2
