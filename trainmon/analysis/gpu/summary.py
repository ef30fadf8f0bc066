"""How the trainer's time and the GPU's fit together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from trainmon.analysis.gpu.idle import idle_of
from trainmon.analysis.gpu.native import native_check
from trainmon.analysis.gpu.pcie import PcieUse, link_of
from trainmon.analysis.gpu.use import GpuUse
from trainmon.analysis.gpu.waiting import Waiting, waiting_of
from trainmon.analysis.stacks.code import Code
from trainmon.analysis.stacks.python_work import PythonWork
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.schema.report import GpuIdle, NativeCheck
from trainmon.schema.tick import Tick


@dataclass(frozen=True)
class GpuTime:
    ticks: Sequence[Tick]
    code: Code
    gpu: GpuUse
    trainer: TrainerTime | None
    python_work: Sequence[PythonWork] | None
    """None for a job that runs no PyTorch model."""
    earlier_native: NativeCheck | None

    @cached_property
    def link(self) -> PcieUse | None:
        return link_of(self.gpu.card, self.gpu.with_peers) if self.gpu.card else None

    @cached_property
    def waiting(self) -> Waiting | None:
        return waiting_of(self.trainer, self.gpu, self.link) if self.trainer else None

    @cached_property
    def idle(self) -> GpuIdle | None:
        card, idle = self.gpu.card, self.gpu.idle
        if card is None or idle is None or self.trainer is None or self.python_work is None:
            return None
        copying = self.waiting.copying if self.waiting else 0.0
        return idle_of(idle, card, self.trainer, self.python_work, copying)

    @cached_property
    def native(self) -> NativeCheck | None:
        dump = next((tick.native for tick in reversed(self.ticks) if tick.native), None)
        thread = self.trainer.thread_id if self.trainer else None
        return native_check(dump, thread, self.code) if dump else self.earlier_native
