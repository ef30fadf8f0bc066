"""Who makes the batches, and what the trainer's time in the data phase goes to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from trainmon.analysis.host.summary import HostSummary
from trainmon.analysis.host.usage import Usage
from trainmon.analysis.ledger.accounts import Account, Sampled
from trainmon.analysis.loader.batch_wait import Doing, data_time
from trainmon.analysis.loader.loading import Loading, loading_of, loading_without_stacks
from trainmon.analysis.loader.pipeline import Pipeline, pipeline_of
from trainmon.analysis.loader.stages import Stages, stages_of
from trainmon.analysis.loader.workers import Workers, helper_shares, workers_of
from trainmon.analysis.stacks.code import Code
from trainmon.analysis.stacks.profile import Shares, only
from trainmon.analysis.stacks.threads import SideThreads
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.pace import Pace
from trainmon.frameworks.pattern import Pattern
from trainmon.schema.samples import Track
from trainmon.schema.tick import Tick

_STARVED = 0.15  # Of the time. With such waits for ordinary batches, the first would be late too.
_AT_WORK = 0.03  # Of the time. Timers and polls take less.
_ENOUGH_READS = 10  # With fewer in the loader, its milliseconds may be off by half.
_BETWEEN_PROCESSES = Pattern("multiprocessing/connection.py")


@dataclass(frozen=True)
class LoaderSummary:
    ticks: Sequence[Tick]
    child_tracks: Sequence[Track]
    code: Code
    host: HostSummary
    trainer: TrainerTime | None
    side_threads: SideThreads | None
    accounts: Mapping[Account, Sampled]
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
    def environments(self) -> list[Usage]:
        """The child processes that work while the trainer waits in a rollout."""
        rollout = self.trainer.within("rollout") if self.trainer else {}
        if sum(only(rollout, _BETWEEN_PROCESSES.found_in).values()) < _AT_WORK:
            return []
        others = (each for each in self.host.usage if each.role == "other")
        return [each for each in others if each.cpu >= _AT_WORK * each.seconds]

    @property
    def in_children(self) -> Shares:
        """An average worker's time or, in reinforcement learning, an environment's."""
        return self.helpers if self.environments else self.workers.shares

    @cached_property
    def data_time(self) -> Mapping[Doing, Shares]:
        left_out: Shares = defaultdict(float)
        for (kind, _), sampled in self.accounts.items():
            part = {"worker_restart": self.avoidable_restart, "epoch_start": 1.0}.get(kind, 0.0)
            for stack, share in sampled.shares.items():
                left_out[stack] += part * share
        validation = self.accounts.get(Account("validation"))
        validates = validation is not None and len(validation.episodes) > 1
        return data_time(self.trainer, left_out, validates) if self.trainer else {}

    @cached_property
    def avoidable_restart(self) -> float:
        """The part of the waits at each epoch's start that persistent workers would save."""
        restarts, steps = self.accounts.get(Account("worker_restart")), self.pace.steps
        if self.trainer is None or restarts is None:
            return 1.0
        if self.trainer.share("data") - sum(restarts.shares.values()) < _STARVED:
            return 1.0
        workers = max(len(tick.workers) for tick in self.ticks)
        if not (steps and steps.per_second):
            return 0.0
        # A wait runs on into the next where the step between is not sampled, so short ones tell.
        lengths = sorted(each.seconds for each in restarts.episodes)
        return max(0.0, lengths[len(lengths) // 4] - workers / steps.per_second) / fmean(lengths)

    @cached_property
    def loading(self) -> Loading | None:
        if self.trainer and self.side_threads:
            threads = self.side_threads.at_work
            return loading_of(self.trainer, self.data_time, self.workers, threads, self.host)
        if self.without_stacks:
            return loading_without_stacks(self.workers, self.code, self.host)
        return None

    @cached_property
    def stages(self) -> Stages | None:
        loading, steps = self.loading, self.pace.steps
        reads = self.trainer.reads if self.trainer else 0
        known = loading and (loading.workers or loading.busy * reads >= _ENOUGH_READS)
        busy = loading.busy if loading and known else None
        return stages_of(self.ticks, busy, steps.samples_per_second if steps else None)

    @cached_property
    def pipeline(self) -> Pipeline | None:
        own, cpu, steps = self.host.trainer_usage, self.host.cpu, self.pace.steps
        if not (self.loading and own and cpu):
            return None
        load, rate = self.host.gpu.own_load or 0.0, steps.per_second if steps else 0.0
        return pipeline_of(self.loading, own, cpu, load, rate)
