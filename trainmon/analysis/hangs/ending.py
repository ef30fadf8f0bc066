"""How the job ended, as far as the ticks show."""

import os
import signal
from collections.abc import Sequence

from trainmon.analysis.stacks.code import Code
from trainmon.schema.report import Ending, LastStack
from trainmon.schema.tick import Exit, Tick

_INNERMOST_FRAMES = 12  # As many as fit a screen beside the verdict.
_MOST_WORKERS = 2  # Workers are alike, so more would repeat them.
_SIGNAL_NAMES = {each.value: each.name for each in signal.Signals}
_KILLED = {
    "cgroup": "the kernel killed a process in its cgroup for lack of memory",
    "host": "the kernel killed a process on its host for lack of memory",
}


def ending_of(ticks: Sequence[Tick], code: Code, trainer_thread: int | None) -> Ending | None:
    if not ticks[-1].ended:
        return None
    seen = ticks[-1].exit or Exit(None, None)
    outcome, name = _outcome_and_signal(seen)
    # Only a count shows the kill, so it may have struck a stranger.
    killed = seen.oom_kill == "cgroup" or outcome == -signal.SIGKILL
    return Ending(
        summary=how_it_ended("The job", seen),
        exit_status=None if name else outcome,
        signal=name,
        out_of_memory=_out_of_memory(seen, outcome, killed),
        last_stacks=_last_stacks(ticks, code, trainer_thread),
    )


def how_it_ended(who: str, seen: Exit | None) -> str:
    outcome, name = _outcome_and_signal(seen) if seen else (None, None)
    if outcome is None:
        sentence = f"{who} ended, and its exit status could not be seen."
    else:
        sentence = f"{who} was ended by {name}." if name else f"{who} exited with status {outcome}."
    killed = f" Just then, {_KILLED[seen.oom_kill]}." if seen and seen.oom_kill else ""
    return sentence + killed


def _outcome_and_signal(seen: Exit) -> tuple[int | None, str | None]:
    try:
        outcome = None if seen.status is None else os.waitstatus_to_exitcode(seen.status)
    except (ValueError, OverflowError):
        return None, None
    if outcome is None or outcome >= 0:
        return outcome, None
    return outcome, _SIGNAL_NAMES.get(-outcome, f"signal {-outcome}")


def _out_of_memory(seen: Exit, outcome: int | None, killed: bool) -> bool | None:
    if outcome == 0 or (outcome is not None and not seen.oom_kill):
        return False
    return True if seen.oom_kill and killed else None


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
