"""Everything that the rules may know of a window of ticks."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainmon.analysis import patterns
from trainmon.analysis.code import Code
from trainmon.analysis.cpu import CpuUse, cpu_use
from trainmon.analysis.gpu import GpuUse, gpu_use
from trainmon.analysis.loading import Loading, loading_of, worker_shares
from trainmon.analysis.pace import Pace, pace_of
from trainmon.analysis.phases import is_importing
from trainmon.analysis.profile import Hot, hot_lines
from trainmon.analysis.python_work import PythonWork, python_work
from trainmon.analysis.storage import Storage, storage_of
from trainmon.analysis.trainer import Run, TrainerTime, trainer_time
from trainmon.analysis.usage import Usage, usage_of
from trainmon.records.tick import Limits, Missing, Runtime, Stack, Tick


@dataclass(frozen=True)
class Summary:
    ticks: Sequence[Tick]
    seconds: float
    usage: list[Usage]
    cpu: CpuUse | None
    gpu: GpuUse
    limits: Limits | None
    runtime: Runtime | None
    memory_available: int | None
    missing: tuple[Missing, ...]
    trainer_storage: Storage
    worker_hot: list[Hot]
    trainer: TrainerTime | None
    loading: Loading | None
    python_work: list[PythonWork]
    pace: Pace

    @property
    def rank(self) -> int | None:
        return next((each.latest.rank for each in self.usage if each.role == "trainer"), None)

    @property
    def stacks_problem(self) -> str | None:
        """Why there are no stacks at all, as opposed to none yet."""
        if any(tick.chunks for tick in self.ticks):
            return None
        return next((each.reason for each in self.missing if each.source == "stacks"), None)

    @property
    def without_torch(self) -> bool:
        return self.runtime is not None and self.runtime.torch is False

    @property
    def stopped(self) -> bool:
        trainer = self.ticks[-1].trainer
        return trainer is not None and trainer.state == "T"


def summarise(ticks: Sequence[Tick], code_root: str | None = None) -> Summary:
    """The first tick is the baseline. A start-up that ended within the window is left out."""
    summary = _summarise(ticks, code_root)
    start = _end_of_start_up(summary)
    if start is None:
        return summary
    return _summarise([tick for tick in ticks if tick.time >= start] or ticks[-1:], code_root)


def _summarise(ticks: Sequence[Tick], code_root: str | None) -> Summary:
    living = [tick for tick in ticks if tick.processes] or list(ticks)
    seconds = living[-1].time - living[0].time
    pid = ticks[0].job.pid
    chunks = [
        c for tick in ticks[1:] for c in tick.chunks if (c.start + c.end) / 2 >= ticks[0].time
    ]
    code = Code((line for tick in ticks for line in tick.lines), code_root)
    runtime = next((tick.runtime for tick in reversed(ticks) if tick.runtime), None)
    gpu = gpu_use(living, runtime)
    trainer = trainer_time([chunk for chunk in chunks if chunk.pid == pid], code, gpu.computing)
    in_workers = worker_shares([chunk for chunk in chunks if chunk.pid != pid])
    usage = usage_of(living, trainer.thread_id if trainer else None)
    mounts = list({mount for tick in ticks for mount in tick.mounts})

    return Summary(
        ticks=ticks,
        seconds=seconds,
        usage=usage,
        cpu=cpu_use(living, usage, seconds),
        gpu=gpu,
        limits=next((tick.limits for tick in reversed(ticks) if tick.limits), None),
        runtime=runtime,
        memory_available=next((t.host.memory_available for t in reversed(ticks) if t.host), None),
        missing=next((tick.missing for tick in reversed(ticks) if not tick.ended), ()),
        trainer_storage=storage_of(
            [each for each in usage if each.role == "trainer"], mounts, seconds, ("file",)
        ),
        worker_hot=hot_lines(in_workers, code),
        trainer=trainer,
        loading=loading_of(trainer, in_workers, usage, mounts, seconds) if trainer else None,
        python_work=python_work(trainer) if trainer else [],
        pace=pace_of(ticks, trainer, seconds) if trainer else Pace(),
    )


def _end_of_start_up(summary: Summary) -> float | None:
    """When the first step was over, if the window opens on a job that had not begun to train."""
    trainer = summary.trainer
    if trainer is None:
        return None
    stepping = [run for run in trainer.runs if {"backward", "optimizer"} & set(run.phases)]
    if not stepping:
        return None
    first = trainer.runs[0]
    return stepping[0].chunk.end if _is_start_up(first, summary, trainer) else None


def _is_start_up(run: Run, summary: Summary, trainer: TrainerTime) -> bool:
    step_loops = trainer.step_loops
    no_workers_yet = not summary.ticks[0].workers

    def preparing(stack: Stack) -> bool:
        phase = trainer.phase_of[stack]
        if phase == "data":
            return no_workers_yet and not patterns.FETCH.found_in(stack)
        outside_loop = bool(step_loops) and step_loops.isdisjoint(trainer.code.loops(stack))
        return is_importing(stack) or (phase == "other" and outside_loop)

    # A third of the first chunk is enough to bend the shares of a short window.
    opening = run.stacks[: max(1, len(run.stacks) // 3)]
    return bool(opening) and all(map(preparing, opening))
