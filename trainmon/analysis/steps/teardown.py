"""Finds the end of training within the window, so that what follows it can be left out."""

from collections.abc import Sequence

from trainmon.analysis.stacks.code import Code
from trainmon.analysis.stacks.evidence import function_of
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.origin import origin_of
from trainmon.schema.samples import Stack
from trainmon.schema.tick import Tick


def end_of_training(ticks: Sequence[Tick], trainer: TrainerTime) -> float | None:
    """The time of the last tick in which it trained, if it has since ended or left its loops."""
    updating = trainer.within("backward", "optimizer")
    if not updating:
        return None
    code, loops = trainer.code, trainer.step_loops

    def trains(stack: Stack) -> bool:
        return stack in updating or not loops.isdisjoint(code.loops(stack))

    last = next((each for each in reversed(trainer.timeline) if trains(each.stack)), None)
    if last is None:
        return None
    final = trainer.timeline[-1]
    if not (ticks[-1].ended or _has_left(last.stack, final.stack, code)):
        return None
    return max((tick.time for tick in ticks if tick.time <= last.end), default=None)


def _has_left(training: Stack, later: Stack, code: Code) -> bool:
    """The functions that both stacks are in have moved on, and no loop can bring them back."""
    for before, after in zip(training, later, strict=False):
        if function_of(before) != function_of(after):
            return False
        if origin_of(after.file) in ("user", "library"):
            flow_is_known = code.flow(after) is not None
            if code.loops_at(after) or not flow_is_known:
                return False
        if after.line != before.line:
            return origin_of(after.file) == "user" and after.line > before.line
    return False
