"""What the job gets of its host, over a window."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from trainmon.analysis.gpu.use import GpuUse
from trainmon.analysis.host.cpu import CpuUse, cpu_use
from trainmon.analysis.host.memory import MemoryUse, Pool, memory_uses, pools_of
from trainmon.analysis.host.storage import Storage, storage_of
from trainmon.analysis.host.usage import Usage, usage_of
from trainmon.schema.tick import Limits, Mount, Tick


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
    def mounts(self) -> list[Mount]:
        return list({mount for tick in self.ticks for mount in tick.mounts})

    @cached_property
    def trainer_storage(self) -> Storage:
        own = [self.trainer_usage] if self.trainer_usage else []
        return storage_of(own, self.mounts, self.seconds, ("file",))
