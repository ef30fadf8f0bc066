"""Finds the end of a start-up that lies within the window, so that it can be left out."""

from collections.abc import Sequence

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.evidence import is_importing
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.schema.samples import Stack
from trainmon.schema.tick import Tick


def end_of_start_up(ticks: Sequence[Tick], trainer: TrainerTime) -> float | None:
    """When the first step was over, if the window opens on a job that had not begun to train."""
    updating = trainer.within("backward", "optimizer").keys()
    first = next((each for each in trainer.tracks if not updating.isdisjoint(each.stacks)), None)
    if first is None:
        return None
    later = (sample for sample in trainer.timeline if sample.start >= first.end)
    restarts = any(patterns.turns_workers_over(sample.stack) for sample in later)
    first_workers = not ticks[0].workers and not restarts and any(t.workers for t in ticks)

    def preparing(stack: Stack) -> bool:
        phase, step_loops = trainer.phase_of[stack], trainer.step_loops
        if phase == "data":
            return first_workers and not patterns.FETCH.found_in(stack)
        outside_loop = bool(step_loops) and step_loops.isdisjoint(trainer.code.loops(stack))
        return is_importing(stack) or (phase == "other" and outside_loop)

    # A third of the first track is enough to bend the shares of a short window.
    until = trainer.tracks[0].start + trainer.tracks[0].seconds / 3
    opening = [sample.stack for sample in trainer.timeline if sample.start < until]
    return first.end if opening and all(map(preparing, opening)) else None
