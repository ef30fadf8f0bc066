"""What the job gets of its host, over a window."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from trainmon.analysis.gpu.use import GpuUse
from trainmon.analysis.host.cpu import CpuUse, cpu_use
from trainmon.analysis.host.descriptors import Descriptors, descriptors_of
from trainmon.analysis.host.memory import MemoryUse, Pool, memory_uses, pools_of
from trainmon.analysis.host.storage import Storage, storage_of
from trainmon.analysis.host.usage import Usage, usage_of
from trainmon.schema.allowance import Allowance
from trainmon.schema.tick import Limits, Mount, Tick

_ENDED_WITHIN = 60.0  # Seconds. Slurm looks at limits every 30 s, and by default kills 30 s later.


@dataclass(frozen=True)
class HostSummary:
    ticks: Sequence[Tick]
    training_thread: int | None
    gpu: GpuUse
    earlier_memory: Sequence[MemoryUse]

    @property
    def seconds(self) -> float:
        return self.ticks[-1].time - self.ticks[0].time

    @cached_property
    def usage(self) -> list[Usage]:
        return usage_of(self.ticks, self.training_thread)

    @property
    def trainer_usage(self) -> Usage | None:
        return next((each for each in self.usage if each.role == "trainer"), None)

    @cached_property
    def cpu(self) -> CpuUse | None:
        return cpu_use(self.ticks, self.usage, self.seconds)

    @cached_property
    def limits(self) -> Limits | None:
        return next((tick.limits for tick in reversed(self.ticks) if tick.limits), None)

    @property
    def memory_available(self) -> int | None:
        return next((t.host.memory_available for t in reversed(self.ticks) if t.host), None)

    @cached_property
    def memory(self) -> list[MemoryUse]:
        return memory_uses(self.ticks, self.gpu.fullest)

    @cached_property
    def pools(self) -> list[Pool]:
        return pools_of(self.ticks, self.memory, self.earlier_memory, self.gpu.fullest)

    @cached_property
    def allowance(self) -> Allowance:
        return next((t.allowance for t in reversed(self.ticks) if t.allowance), Allowance())

    @cached_property
    def descriptors(self) -> list[Descriptors]:
        return descriptors_of(self.allowance.open_files, self.memory, self.earlier_memory)

    @property
    def seconds_allowed(self) -> float | None:
        """A job that lives past its limit was given more time, and nothing says how much."""
        ends_at = self.allowance.ends_at
        left = ends_at - self.ticks[-1].wall_time if ends_at else None
        return max(0.0, left) if left is not None and left > -_ENDED_WITHIN else None

    @cached_property
    def mounts(self) -> list[Mount]:
        return list({mount for tick in self.ticks for mount in tick.mounts})

    @cached_property
    def trainer_storage(self) -> Storage:
        own = [self.trainer_usage] if self.trainer_usage else []
        return storage_of(own, self.mounts, self.seconds, ("file",))
