"""Finds the end of a start-up that lies within the window, so that it can be left out."""

from collections.abc import Sequence

from trainmon.analysis import patterns
from trainmon.analysis.episodes import turns_workers_over
from trainmon.analysis.phases import is_importing
from trainmon.analysis.trainer import TrainerTime
from trainmon.records.tick import Stack, Tick


def end_of_start_up(ticks: Sequence[Tick], trainer: TrainerTime) -> float | None:
    """When the first step was over, if the window opens on a job that had not begun to train."""
    stepping = (run for run in trainer.runs if {"backward", "optimizer"} & set(run.phases))
    first = next(stepping, None)
    if first is None:
        return None
    later = (sample for sample in trainer.timeline if sample.start >= first.chunk.end)
    restarts = any(turns_workers_over(sample.stack) for sample in later)
    first_workers = not ticks[0].workers and not restarts and any(t.workers for t in ticks)

    def preparing(stack: Stack) -> bool:
        phase, step_loops = trainer.phase_of[stack], trainer.step_loops
        if phase == "data":
            return first_workers and not patterns.FETCH.found_in(stack)
        outside_loop = bool(step_loops) and step_loops.isdisjoint(trainer.code.loops(stack))
        return is_importing(stack) or (phase == "other" and outside_loop)

    # A third of the first chunk is enough to bend the shares of a short window.
    stacks = trainer.runs[0].stacks
    opening = stacks[: max(1, len(stacks) // 3)]
    return first.chunk.end if opening and all(map(preparing, opening)) else None
