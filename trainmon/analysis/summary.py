"""Everything that the rules may know of a window of ticks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from trainmon.analysis.gpu.summary import GpuTime
from trainmon.analysis.gpu.use import GpuUse, gpu_use
from trainmon.analysis.hangs.summary import HangSummary
from trainmon.analysis.host.memory import thinned
from trainmon.analysis.host.summary import HostSummary
from trainmon.analysis.ledger.accounts import Account, Sampled, accounts_of
from trainmon.analysis.ledger.ledger import Ledger, ledger_of
from trainmon.analysis.ledger.logged import Context, with_logged
from trainmon.analysis.ledger.paused_calls import paused_calls
from trainmon.analysis.loader.summary import LoaderSummary
from trainmon.analysis.model.summary import ModelSummary, latest_reading
from trainmon.analysis.past import Past
from trainmon.analysis.ranks.waiting import HostWait, host_wait
from trainmon.analysis.records.pauses import Earlier, earlier_of
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.code import Code
from trainmon.analysis.stacks.hooks import with_hooks
from trainmon.analysis.stacks.phases import Classifier
from trainmon.analysis.stacks.python_work import PythonWork, python_work
from trainmon.analysis.stacks.threads import SideThreads, side_threads
from trainmon.analysis.stacks.trainer import TrainerTime, trainer_time
from trainmon.analysis.steps.decline import Period, period_of, periods_of
from trainmon.analysis.steps.pace import Pace, pace_of
from trainmon.analysis.steps.schedules import Schedule, schedules_of
from trainmon.analysis.steps.shared_loop import Pass, marked, validation_passes
from trainmon.analysis.steps.start_up import end_of_start_up
from trainmon.analysis.steps.teardown import end_of_training
from trainmon.frameworks.pattern import any_found
from trainmon.schema.samples import GilProfile, Track
from trainmon.schema.setup import Setup
from trainmon.schema.tick import Missing, Runtime, Tick

_A_PERIOD = 15.0  # Seconds, so that a fall shows within a minute.
_MOST_PERIODS = 240  # An hour, which bounds the memory.


@dataclass(frozen=True)
class Summary:
    """The first tick is the baseline. Each part is worked out when it is first asked for."""

    ticks: Sequence[Tick]
    classifier: Classifier
    past: Past
    until: float = math.inf
    """When training ended. Later ticks count only for the samples that they bring."""
    with_teardown: "Summary | None" = None
    passes: tuple[Pass, ...] = ()
    """Those in which the training loop only validated."""

    @property
    def whole(self) -> "Summary":
        """Of all the ticks, since a job may hang or fail after its last step too."""
        return self.with_teardown or self

    @cached_property
    def living(self) -> list[Tick]:
        return [tick for tick in self._in_training if tick.processes] or self._in_training

    @cached_property
    def _in_training(self) -> list[Tick]:
        return [tick for tick in self.ticks if tick.time <= self.until]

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
    def setup(self) -> Setup:
        return next((tick.setup for tick in reversed(self.ticks) if tick.setup), Setup())

    @property
    def missing(self) -> tuple[Missing, ...]:
        return next((tick.missing for tick in reversed(self.ticks) if not tick.ended), ())

    @cached_property
    def gpu(self) -> GpuUse:
        return gpu_use(self.living, self.runtime)

    @cached_property
    def trainer(self) -> TrainerTime | None:
        gpu = self.gpu
        return trainer_time(*self._trainer_samples, self.classifier, gpu.computing, gpu.load)

    @cached_property
    def host(self) -> HostSummary:
        thread = self.trainer.thread_id if self.trainer else None
        return HostSummary(self.living, thread, self.gpu, self.past.levels)

    @cached_property
    def gpu_time(self) -> GpuTime:
        work = self.python_work if self.gpu.card and not self.other_framework else None
        return GpuTime(self.ticks, self.code, self.gpu, self.trainer, work, self.past.native)

    @cached_property
    def loader(self) -> LoaderSummary:
        return LoaderSummary(
            ticks=self.ticks,
            child_tracks=self._tracks(of_trainer=False),
            code=self.code,
            host=self.host,
            trainer=self.trainer,
            side_threads=self.side_threads,
            accounts=self._accounts,
            pace=self.pace,
            without_stacks=self.stacks_problem is not None,
        )

    @cached_property
    def model(self) -> ModelSummary | None:
        reading = latest_reading(self.ticks)
        return ModelSummary(reading, self.trainer, self.pace.steps) if reading else None

    @cached_property
    def periods(self) -> list[Period]:
        """The pace in each part of the window."""
        count = self.pace.count
        return periods_of(self.trainer, count, self.ledger) if self.trainer and count else []

    @cached_property
    def hangs(self) -> HangSummary:
        if self.with_teardown:
            return self.with_teardown.hangs
        known = self.code, self.trainer, self.pace, self.past, self.stacks_problem is not None
        return HangSummary(self.ticks, self.living, *known, self.gpu.computing)

    @cached_property
    def pace(self) -> Pace:
        pace = Pace()
        if self.trainer:
            other_framework = self.other_framework is not None
            ticks = self._in_training
            pace = pace_of(ticks, self.trainer, self.seconds, other_framework, self.passes)
        return replace(pace, has_stepped=pace.has_stepped or self.past.has_stepped)

    @cached_property
    def side_threads(self) -> SideThreads | None:
        return side_threads(*self._trainer_samples, self.trainer) if self.trainer else None

    @cached_property
    def python_work(self) -> list[PythonWork]:
        return python_work(self.trainer, self.pace) if self.trainer else []

    @cached_property
    def schedules(self) -> list[Schedule]:
        return schedules_of(self._in_training, self.trainer, self.pace) if self.trainer else []

    @cached_property
    def earlier(self) -> Earlier | None:
        """What the job's own records say of the time before watching began."""
        return earlier_of(self.ticks)

    @cached_property
    def ledger(self) -> Ledger:
        if not (self.trainer and self.earlier):
            return self.watched_ledger
        context = Context(self.trainer.timeline[-1].end, self.schedules, self.setup.intervals)
        return with_logged(self.watched_ledger, self.earlier, context)

    @cached_property
    def watched_ledger(self) -> Ledger:
        if self.trainer is None:
            return self.past.ledger
        seen = self.trainer, self._accounts, self.python_work, self.pace, self.host.trainer_usage
        return ledger_of(*seen, self.past.ledger, self.past.began, self.schedules)

    @cached_property
    def host_wait(self) -> HostWait | None:
        if not (self.trainer and self.host.trainer_usage and self.side_threads):
            return None
        lost = self.side_threads.gil
        return host_wait(self.ticks, self.trainer, self.host.trainer_usage, self.gpu, lost)

    @property
    def in_a_group(self) -> bool:
        return self.rank is not None

    @property
    def rank(self) -> int | None:
        usage = self.host.trainer_usage
        return self.ticks[-1].rank_of(usage.latest if usage else None)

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
        # A loader's transforms are modules too.
        in_torch = (patterns.MODULE_CALL, patterns.AUTOGRAD)
        stacks = self.trainer.shares if self.trainer else ()
        steps = (patterns.callers_of("data", each) for each in stacks)
        runs_torch = self.past.has_stepped or any(any_found(in_torch, each) for each in steps)
        return None if runs_torch else runtime.other_framework

    def _tracks(self, of_trainer: bool) -> list[Track]:
        first = self.ticks[0]
        tracks = (
            each.until(self.until)
            for tick in self.ticks[1:]
            for each in tick.tracks
            if (each.pid == first.job.pid) == of_trainer
            and (each.start + each.end) / 2 >= first.time
        )
        return list(filter(None, tracks))

    @cached_property
    def _trainer_samples(self) -> tuple[Sequence[Track], Sequence[GilProfile]]:
        tracks, gil = with_hooks(self._tracks(of_trainer=True), self._gil)
        return marked(tracks, self.passes, self.code), gil

    @cached_property
    def _gil(self) -> list[GilProfile]:
        profiles = (each for tick in self.ticks[1:] for each in tick.gil)
        since = self.ticks[0].time
        return [each for each in profiles if since <= (each.start + each.end) / 2 <= self.until]

    @cached_property
    def _accounts(self) -> dict[Account, Sampled]:
        return accounts_of(self.trainer, self.ticks, self.pace.count) if self.trainer else {}


def summarise(ticks: Sequence[Tick], classifier: Classifier, past: Past | None = None) -> Summary:
    """Leaves out a start-up and a teardown. The classifier must have the ticks' lines."""
    summary = Summary(ticks, classifier, past or Past())
    if summary.trainer and (start := end_of_start_up(ticks, summary.trainer)) is not None:
        later = [tick for tick in ticks if tick.time >= start]
        summary = replace(summary, ticks=later or ticks[-1:])
    end = end_of_training(summary.ticks, summary.trainer) if summary.trainer else None
    if end is not None and end > summary.ticks[0].time:
        summary = replace(summary, until=end, with_teardown=summary)
    if summary.trainer and (passes := validation_passes(summary.ticks, summary.trainer)):
        summary = replace(summary, passes=passes)
    trainer, count = summary.trainer, summary.pace.count
    if trainer and count and classifier.learn(paused_calls(trainer, count)):
        summary = replace(summary)
    return summary


def worth_remembering(summary: Summary) -> Past:
    """For the summary of the next tick."""
    past, pace, hangs = summary.past, summary.pace, summary.hangs
    stepped = pace.has_stepped and pace.seen >= 2 and not summary.other_framework
    return Past(
        began=min(past.began, summary.ticks[0].time),
        has_stepped=past.has_stepped or stepped,
        # What a job does before its first step says nothing of what recurs.
        ledger=summary.watched_ledger if pace.has_stepped else Ledger(),
        levels=thinned(past.levels, summary.host.memory),
        periods=_with_the_latest(past.periods, summary),
        spin=hangs.spin,
        longest_waits=hangs.longest_waits,
        standstill=hangs.standstill,
        native=summary.gpu_time.native,
        idle_since=hangs.idleness.since if hangs.idleness else None,
    )


def _with_the_latest(periods: tuple[Period, ...], summary: Summary) -> tuple[Period, ...]:
    trainer, count = summary.trainer, summary.pace.count
    if not (trainer and count):
        return periods
    since = max(trainer.tracks[0].start, periods[-1].until if periods else 0.0)
    if trainer.tracks[-1].end - since < _A_PERIOD:
        return periods
    latest = period_of(trainer, count, summary.ledger, since, trainer.tracks[-1].end)
    return (*periods, latest)[-_MOST_PERIODS:] if latest else periods
