"""Whether the job stands still, or has ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from trainmon.analysis.hangs.ending import ending_of
from trainmon.analysis.hangs.idleness import Idleness, idleness_of
from trainmon.analysis.hangs.spin import Spin, spin_of
from trainmon.analysis.hangs.standstill import Standstill, longest_waits, standstill_of
from trainmon.analysis.past import Past
from trainmon.analysis.stacks.code import Code
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.pace import Pace
from trainmon.schema.report import Ending
from trainmon.schema.samples import Frame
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

    @cached_property
    def longest_waits(self) -> Mapping[Frame, float]:
        earlier = self.past.longest_waits
        return longest_waits(self.trainer, earlier) if self.trainer else earlier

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
        return spin_of(self.living, self.trainer, self.pace.still_since, self.past.spin)

    @cached_property
    def idleness(self) -> Idleness | None:
        return idleness_of(self.living, self.past.idle_since) if self.without_stacks else None

    @cached_property
    def ending(self) -> Ending | None:
        return ending_of(self.ticks, self.code, self.trainer.thread_id if self.trainer else None)
