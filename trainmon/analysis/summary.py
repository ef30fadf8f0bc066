"""Everything that the rules may know of a window of ticks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from trainmon.analysis.gpu.idle import idle_of
from trainmon.analysis.gpu.native import native_check
from trainmon.analysis.gpu.pcie import PcieUse, link_of
from trainmon.analysis.gpu.use import GpuUse, gpu_use
from trainmon.analysis.gpu.waiting import Waiting, waiting_of
from trainmon.analysis.hangs.ending import ending_of
from trainmon.analysis.hangs.idleness import Idleness, idleness_of
from trainmon.analysis.hangs.standstill import Standstill, longest_waits, standstill_of
from trainmon.analysis.host.cpu import CpuUse, cpu_use
from trainmon.analysis.host.memory import MemoryUse, Pool, memory_uses, pools_of, thinned
from trainmon.analysis.host.storage import Storage, storage_of
from trainmon.analysis.host.usage import Usage, usage_of
from trainmon.analysis.loader.batch_wait import Doing, data_time
from trainmon.analysis.loader.loading import Loading, loading_of, loading_without_stacks
from trainmon.analysis.loader.workers import Workers, helper_shares, workers_of
from trainmon.analysis.past import Past
from trainmon.analysis.pauses.episodes import Pause, beyond_a_batch, pauses_of
from trainmon.analysis.pauses.stalls import Stall, stalls_of
from trainmon.analysis.ranks.waiting import HostWait, host_wait
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.code import Code
from trainmon.analysis.stacks.phases import Classifier
from trainmon.analysis.stacks.profile import Shares
from trainmon.analysis.stacks.python_work import PythonWork, python_work
from trainmon.analysis.stacks.threads import SideThreads, side_threads
from trainmon.analysis.stacks.trainer import TrainerTime, trainer_time
from trainmon.analysis.steps.pace import Pace, pace_of
from trainmon.analysis.steps.start_up import end_of_start_up
from trainmon.frameworks.pattern import any_found
from trainmon.schema.report import Ending, EventKind, GpuIdle, NativeCheck
from trainmon.schema.samples import Frame, GilProfile, Track
from trainmon.schema.tick import Limits, Missing, Mount, Runtime, Tick

_STARVED = 0.15
_WITHOUT_STACKS = 0.1


@dataclass(frozen=True)
class Summary:
    """The first tick is the baseline. Each part is worked out when it is first asked for."""

    ticks: Sequence[Tick]
    classifier: Classifier
    past: Past

    @cached_property
    def living(self) -> list[Tick]:
        return [tick for tick in self.ticks if tick.processes] or list(self.ticks)

    @property
    def seconds(self) -> float:
        return self.living[-1].time - self.living[0].time

    @property
    def code(self) -> Code:
        return self.classifier.code

    @cached_property
    def runtime(self) -> Runtime | None:
        return next((tick.runtime for tick in reversed(self.ticks) if tick.runtime), None)

    @cached_property
    def limits(self) -> Limits | None:
        return next((tick.limits for tick in reversed(self.ticks) if tick.limits), None)

    @property
    def memory_available(self) -> int | None:
        return next((t.host.memory_available for t in reversed(self.ticks) if t.host), None)

    @property
    def missing(self) -> tuple[Missing, ...]:
        return next((tick.missing for tick in reversed(self.ticks) if not tick.ended), ())

    @cached_property
    def gpu(self) -> GpuUse:
        return gpu_use(self.living, self.runtime)

    @cached_property
    def link(self) -> PcieUse | None:
        return link_of(self.gpu.card) if self.gpu.card else None

    @cached_property
    def waiting(self) -> Waiting | None:
        return waiting_of(self.trainer, self.gpu, self.link) if self.trainer else None

    @cached_property
    def gpu_idle(self) -> GpuIdle | None:
        card, idle = self.gpu.card, self.gpu.idle
        if card is None or idle is None or self.trainer is None or self.other_framework:
            return None
        copying = self.waiting.copying if self.waiting else 0.0
        return idle_of(idle, card, self.trainer, self.python_work, copying)

    @cached_property
    def native(self) -> NativeCheck | None:
        dump = next((tick.native for tick in reversed(self.ticks) if tick.native), None)
        thread = self.trainer.thread_id if self.trainer else None
        return native_check(dump, thread, self.code) if dump else self.past.native

    @cached_property
    def trainer(self) -> TrainerTime | None:
        return trainer_time(
            self._tracks(of_trainer=True), self._gil, self.classifier, self.gpu.computing
        )

    @cached_property
    def usage(self) -> list[Usage]:
        return usage_of(self.living, self.trainer.thread_id if self.trainer else None)

    @property
    def trainer_usage(self) -> Usage | None:
        return next((each for each in self.usage if each.role == "trainer"), None)

    @cached_property
    def cpu(self) -> CpuUse | None:
        return cpu_use(self.living, self.usage, self.seconds)

    @cached_property
    def pace(self) -> Pace:
        pace = pace_of(self.ticks, self.trainer, self.seconds) if self.trainer else Pace()
        return replace(pace, has_stepped=pace.has_stepped or self.past.has_stepped)

    @cached_property
    def workers(self) -> Workers:
        return workers_of(self.ticks, self._tracks(of_trainer=False), self.usage)

    @cached_property
    def side_threads(self) -> SideThreads | None:
        tracks = self._tracks(of_trainer=True)
        return side_threads(tracks, self._gil, self.trainer) if self.trainer else None

    @cached_property
    def helpers(self) -> Shares:
        """The work of child processes that are not DataLoader workers."""
        return helper_shares(self._tracks(of_trainer=False))

    @cached_property
    def data_time(self) -> Mapping[Doing, Shares]:
        restarts = self._pauses.get("worker_restart")
        shares = restarts.shares if restarts else {}
        return data_time(self.trainer, shares, self.avoidable_restart) if self.trainer else {}

    @cached_property
    def avoidable_restart(self) -> float:
        """The part of the waits at each epoch's start that persistent workers would save."""
        restarts, steps = self._pauses.get("worker_restart"), self.pace.steps
        if self.trainer is None or restarts is None:
            return 1.0
        if self.trainer.share("data") - sum(restarts.shares.values()) < _STARVED:
            return 1.0
        workers = max(len(tick.workers) for tick in self.ticks)
        rate = steps.per_second if steps else 0.0
        return beyond_a_batch(restarts, workers / rate) if rate else 0.0

    @cached_property
    def loading(self) -> Loading | None:
        if not (self.trainer and self.side_threads):
            if self.trainer_usage is None or self.stacks_problem is None:
                return None
            return loading_without_stacks(
                self.trainer_usage, self.workers, self.code, self.mounts, self.seconds
            )
        parts = (self.trainer, self.data_time, self.workers, self.side_threads.at_work)
        return loading_of(*parts, self.usage, self.mounts, self.seconds)

    @cached_property
    def trainer_storage(self) -> Storage:
        own = [self.trainer_usage] if self.trainer_usage else []
        return storage_of(own, self.mounts, self.seconds, ("file",))

    @cached_property
    def python_work(self) -> list[PythonWork]:
        return python_work(self.trainer, self.pace) if self.trainer else []

    @cached_property
    def stalls(self) -> Mapping[EventKind, Stall]:
        if self.trainer is None or self.other_framework:
            return self.past.stalls
        return stalls_of(self._pauses, self.past.stalls, self.trainer, self.past.began)

    @cached_property
    def standstill(self) -> Standstill | None:
        if self.trainer is None:
            return None
        known = self._longest_waits, self.past.standstill, self.pace.still_since
        return standstill_of(self.living, self.trainer, *known)

    @cached_property
    def idleness(self) -> Idleness | None:
        return idleness_of(self.living, self.past.idle_since) if self.stacks_problem else None

    @cached_property
    def pools(self) -> list[Pool]:
        return pools_of(self.living, self._levels, self.past.levels, self.gpu.fullest)

    @cached_property
    def host_wait(self) -> HostWait | None:
        if not (self.trainer and self.trainer_usage and self.side_threads):
            return None
        lost = self.side_threads.gil
        return host_wait(self.ticks, self.trainer, self.trainer_usage, self.gpu, lost)

    @cached_property
    def ending(self) -> Ending | None:
        return ending_of(self.ticks, self.code, self.trainer.thread_id if self.trainer else None)

    @property
    def in_a_group(self) -> bool:
        return self.ticks[-1].rank is not None or self.rank is not None

    @property
    def rank(self) -> int | None:
        return self.trainer_usage.latest.rank if self.trainer_usage else None

    @property
    def stacks_problem(self) -> str | None:
        """Why there are no stacks at all, as opposed to none yet."""
        if any(each.pid == tick.job.pid for tick in self.ticks for each in tick.tracks):
            return None
        return next((each.reason for each in self.missing if each.source == "stacks"), None)

    @cached_property
    def other_framework(self) -> str | None:
        """What the job runs, if not a PyTorch model. JAX jobs often load their data with torch."""
        runtime = self.runtime
        if runtime is None or runtime.torch is None:
            return None
        if not runtime.torch:
            return runtime.other_framework or "plain Python"
        in_torch = (patterns.MODULE_CALL, patterns.AUTOGRAD)
        stacks = self.trainer.shares if self.trainer else ()
        runs_torch = self.past.has_stepped or any(any_found(in_torch, each) for each in stacks)
        return None if runs_torch else runtime.other_framework

    def margin(self, share: float) -> float:
        """Of a share of the trainer's time. Without stacks, a sleep may be for something else."""
        return self.trainer.margin(share) if self.trainer else _WITHOUT_STACKS

    def remembered(self) -> Past:
        """For the summary of the next tick."""
        stepped = self.pace.has_stepped and self.pace.seen >= 2 and not self.other_framework
        return Past(
            began=min(self.past.began, self.ticks[0].time),
            has_stepped=self.past.has_stepped or stepped,
            # What a job does before its first step says nothing of what recurs.
            stalls=self.stalls if self.pace.has_stepped else {},
            levels=thinned(self.past.levels, self._levels),
            longest_waits=self._longest_waits,
            standstill=self.standstill,
            native=self.native,
            idle_since=self.idleness.since if self.idleness else None,
        )

    def _tracks(self, of_trainer: bool) -> list[Track]:
        first = self.ticks[0]
        return [
            each
            for tick in self.ticks[1:]
            for each in tick.tracks
            if (each.pid == first.job.pid) == of_trainer
            and (each.start + each.end) / 2 >= first.time
        ]

    @cached_property
    def _gil(self) -> list[GilProfile]:
        profiles = (each for tick in self.ticks[1:] for each in tick.gil)
        return [each for each in profiles if (each.start + each.end) / 2 >= self.ticks[0].time]

    @cached_property
    def mounts(self) -> list[Mount]:
        return list({mount for tick in self.ticks for mount in tick.mounts})

    @cached_property
    def _pauses(self) -> dict[EventKind, Pause]:
        return pauses_of(self.trainer, self.ticks) if self.trainer else {}

    @cached_property
    def _levels(self) -> list[MemoryUse]:
        return memory_uses(self.ticks, self.gpu.fullest)

    @cached_property
    def _longest_waits(self) -> Mapping[Frame, float]:
        earlier = self.past.longest_waits
        return longest_waits(self.trainer, earlier) if self.trainer else earlier


def summarise(ticks: Sequence[Tick], classifier: Classifier, past: Past | None = None) -> Summary:
    """The classifier must have the ticks' lines. A start-up that ended within them is left out."""
    summary = Summary(ticks, classifier, past or Past())
    start = end_of_start_up(ticks, summary.trainer) if summary.trainer else None
    if start is None:
        return summary
    later = [tick for tick in ticks if tick.time >= start]
    return replace(summary, ticks=later or ticks[-1:])
