"""How the job ended, as far as the ticks show."""

import signal
from collections.abc import Sequence

from trainmon.analysis.hangs.death import End
from trainmon.analysis.stacks.code import Code
from trainmon.schema.report import Ending, LastStack, Raised
from trainmon.schema.tick import Cause, Tick

_INNERMOST_FRAMES = 12  # As many as fit a screen beside the verdict.
_MOST_WORKERS = 2  # Workers are alike, so more would repeat them.
_SIGNAL_NAMES = {each.value: each.name for each in signal.Signals}
_KILLED = {
    "cgroup": "the kernel killed a process in its cgroup for lack of memory",
    "host": "the kernel killed a process on its host for lack of memory",
}
CAUSES: dict[Cause | None, str] = {
    "time_limit": "the scheduler's time limit was reached",
    "gpu_memory": "the GPU ran out of memory",
    "open_files": "too many files were open",
    "shared_memory": "shared memory (/dev/shm) ran out",
    "host_memory": "host memory ran out",
    "disk_full": "a disk or its quota was full",
    "write_failed": "a file could not be written, as when the disk is full",
    "worker_killed": "a DataLoader worker was killed",
    "worker_gone": "a DataLoader worker died",
    "collective_timeout": "a collective timed out, waiting for another rank",
    "peer_gone": "the connection to another rank was lost",
    "node_failure": "one of its nodes failed",
}


def ending_of(end: End, ticks: Sequence[Tick], code: Code, trainer_thread: int | None) -> Ending:
    name, raised = signal_name(end), raised_in(end, code)
    by_slurm = f" Slurm records the end as {end.slurm_state}." if end.slurm_state else ""
    return Ending(
        summary=how_it_ended("The job", end) + by_slurm,
        exit_status=None if name else end.outcome,
        signal=name,
        out_of_memory=_out_of_memory(end),
        last_stacks=_last_stacks(ticks, code, trainer_thread),
        exception=raised,
        cause=CAUSES.get(end.cause),
        slurm_state=end.slurm_state,
    )


def how_it_ended(who: str, end: End) -> str:
    if end.outcome is None:
        sentence = f"{who} ended, and its exit status could not be seen."
    elif name := signal_name(end):
        sentence = f"{who} was ended by {name}."
    else:
        sentence = f"{who} exited with status {end.outcome}."
    return sentence + (f" Just then, {_KILLED[end.oom_kill]}." if end.oom_kill else "")


def signal_name(end: End) -> str | None:
    if end.outcome is None or end.outcome >= 0:
        return None
    return _SIGNAL_NAMES.get(-end.outcome, f"signal {-end.outcome}")


def raised_in(end: End, code: Code) -> Raised | None:
    if end.traceback is None:
        return None
    stack = end.traceback.stack
    frame = next(filter(code.is_own, reversed(stack)), None) or code.site(stack)
    location = code.location(frame) if frame else None
    return Raised(end.traceback.type, location, CAUSES.get(end.cause))


def _out_of_memory(end: End) -> bool | None:
    """Whether the kernel killed it, or a worker, for lack of memory."""
    if end.outcome != 0 and end.was_killed_for_memory:
        return True
    return False if end.outcome == 0 or (end.outcome is not None and not end.oom_kill) else None


def _last_stacks(ticks: Sequence[Tick], code: Code, trainer_thread: int | None) -> list[LastStack]:
    trainer = ticks[-1].job.pid
    workers = {each.pid for tick in ticks for each in tick.workers}
    tracks = (track for tick in ticks for track in tick.tracks if track.last)
    latest = {}
    for track in sorted(tracks, key=lambda each: each.end):
        trains = track.pid == trainer and trainer_thread is not None
        if track.thread == trainer_thread if trains else track.is_main:
            latest[track.pid] = ticks[-1].time - track.end, track.last
    recent = sorted(latest.keys() & workers, key=lambda pid: latest[pid][0])[:_MOST_WORKERS]
    return [
        LastStack(
            pid,
            "trainer" if pid == trainer else "worker",
            round(max(0.0, latest[pid][0]), 1),
            code.location(site) if (site := code.site(latest[pid][1])) else None,
            [code.location(frame) for frame in latest[pid][1][-_INNERMOST_FRAMES:]],
        )
        for pid in (trainer, *recent)
        if pid in latest
    ]
