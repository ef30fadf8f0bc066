"""One model of the workers, the trainer and the GPU. The tightest of them sets the pace."""

import math
from dataclasses import dataclass, replace

from trainmon.analysis.host.cpu import CpuUse
from trainmon.analysis.host.usage import Usage
from trainmon.analysis.loader.loading import Loading

_HANDOVER_SECONDS = 0.001  # About what passing a few tensors costs the worker, and the trainer too.
_LEAST_LEFT = 0.02  # Of the time. Something too small to see sets the pace before a gain of 50.
_PART_OF_A_THREAD = 0.25  # Of a core. Helper threads add less, and need no core of their own.


@dataclass(frozen=True)
class Pipeline:
    """What each stage needs for the steps that now take one second."""

    trainer: float
    """Its own work, without loading and without waiting for a batch or a core."""
    trainer_cpu: float
    loading: float
    loading_cpu: float
    workers: int
    cores: float
    """Those that other programs leave to the job."""
    gpu: float
    handover: float
    """What workers would add, where there are none yet."""

    @property
    def seconds(self) -> float:
        handover = self.handover if self.workers else 0.0
        in_turn = self.trainer + self.loading
        beside = max(self.trainer + handover, (self.loading + handover) / max(1, self.workers))
        on_cores = (self.trainer_cpu + self.loading_cpu + 2 * handover) / self.cores
        return max(beside if self.workers else in_turn, on_cores, self.gpu, _LEAST_LEFT)

    @property
    def threads(self) -> int:
        """How many of the trainer's threads compute at once."""
        return max(1, math.ceil(self.trainer_cpu / self.trainer - _PART_OF_A_THREAD))

    @property
    def cores_to_feed(self) -> int:
        """With which the model would never wait."""
        pace = max(self.trainer, self.gpu, _LEAST_LEFT)
        return self.threads + max(1, math.ceil(self.loading_cpu / pace - _PART_OF_A_THREAD))

    def with_loading(self, part: float) -> "Pipeline":
        return replace(self, loading=part * self.loading, loading_cpu=part * self.loading_cpu)

    def thread_cap(self) -> int | None:
        """A pool of threads waits for its slowest, so it must not share cores with workers."""
        taken = min(self.workers, math.ceil(self.loading_cpu / self.seconds - _PART_OF_A_THREAD))
        left = max(1, round(self.cores) - taken)
        return left if left < self.threads else None

    def with_threads(self, threads: int | None) -> "Pipeline":
        """At worst. What the pool now spends on spinning would not be needed."""
        return replace(self, trainer=self.trainer_cpu / threads) if threads else self


def pipeline_of(
    loading: Loading, trainer: Usage, cpu: CpuUse, gpu_load: float, rate: float
) -> Pipeline:
    queued, used = (trainer.queued or 0.0) / trainer.seconds, trainer.cpu / trainer.seconds
    busy = cpu.busy_on(cpu.allowed)
    others = 0.0 if busy is None else max(0.0, busy - cpu.used)
    loading_cpu = loading.busy * loading.on_cpu
    # The trainer also queues while it waits for a batch.
    away = loading.trainer_share + queued * (1 - loading.trainer_share)
    own = max(_LEAST_LEFT, 1 - away)
    own_cpu = max(0.0, used - loading_cpu * (not loading.workers))
    return Pipeline(
        trainer=own,
        trainer_cpu=min(own_cpu, own * len(cpu.allowed)),
        loading=loading.busy * (1 - (loading.queued or 0.0)),
        loading_cpu=loading_cpu,
        workers=loading.workers,
        cores=max(_LEAST_LEFT, cpu.used, min(cpu.capacity - cpu.peers, len(cpu.allowed) - others)),
        gpu=gpu_load,
        handover=0.0 if loading.workers else _HANDOVER_SECONDS * rate,
    )
