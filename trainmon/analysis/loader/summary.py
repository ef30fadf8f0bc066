"""Who makes the batches, and what the trainer's time in the data phase goes to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from trainmon.analysis.host.summary import HostSummary
from trainmon.analysis.loader.batch_wait import Doing, data_time
from trainmon.analysis.loader.loading import Loading, loading_of, loading_without_stacks
from trainmon.analysis.loader.workers import Workers, helper_shares, workers_of
from trainmon.analysis.pauses.episodes import Pause, beyond_a_batch
from trainmon.analysis.stacks.code import Code
from trainmon.analysis.stacks.profile import Shares
from trainmon.analysis.stacks.threads import SideThreads
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.pace import Pace
from trainmon.schema.samples import Track
from trainmon.schema.tick import Tick

_STARVED = 0.15


@dataclass(frozen=True)
class LoaderSummary:
    ticks: Sequence[Tick]
    child_tracks: Sequence[Track]
    code: Code
    host: HostSummary
    trainer: TrainerTime | None
    side_threads: SideThreads | None
    restarts: Pause | None
    pace: Pace
    without_stacks: bool

    @cached_property
    def workers(self) -> Workers:
        return workers_of(self.ticks, self.child_tracks, self.host.usage)

    @cached_property
    def helpers(self) -> Shares:
        """The work of child processes that are not DataLoader workers."""
        return helper_shares(self.child_tracks)

    @cached_property
    def data_time(self) -> Mapping[Doing, Shares]:
        shares = self.restarts.shares if self.restarts else {}
        return data_time(self.trainer, shares, self.avoidable_restart) if self.trainer else {}

    @cached_property
    def avoidable_restart(self) -> float:
        """The part of the waits at each epoch's start that persistent workers would save."""
        restarts, steps = self.restarts, self.pace.steps
        if self.trainer is None or restarts is None:
            return 1.0
        if self.trainer.share("data") - sum(restarts.shares.values()) < _STARVED:
            return 1.0
        workers = max(len(tick.workers) for tick in self.ticks)
        rate = steps.per_second if steps else 0.0
        return beyond_a_batch(restarts, workers / rate) if rate else 0.0

    @cached_property
    def loading(self) -> Loading | None:
        host = self.host
        if self.trainer and self.side_threads:
            parts = (self.trainer, self.data_time, self.workers, self.side_threads.at_work)
            return loading_of(*parts, host.usage, host.mounts, host.seconds)
        if host.trainer_usage and self.without_stacks:
            return loading_without_stacks(
                host.trainer_usage, self.workers, self.code, host.mounts, host.seconds
            )
        return None
