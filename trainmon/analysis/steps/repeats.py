"""Whether a loop is the whole run, or one round of many, as in a federated client or a sweep."""

from collections.abc import Sequence

from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.counters import Series
from trainmon.frameworks.callers import CALLS_ONCE, SERVES
from trainmon.frameworks.catalogue import TRAINERS
from trainmon.frameworks.pattern import any_found, first_match
from trainmon.origin import origin_of
from trainmon.schema.progress import LoopCounter
from trainmon.schema.samples import Stack


def may_run_again(loop: LoopCounter, series: Sequence[Series], trainer: TrainerTime) -> bool:
    """A counter with no line is that of a library's trainer."""
    code, place = trainer.code, (loop.file, loop.line)

    def leading_to_it(stack: Stack) -> Stack:
        if not loop.line:
            return stack[: first_match(TRAINERS, stack) or 0]
        heads = ((i, at) for i, frame in enumerate(stack) for at in code.loops_at(frame))
        return next((stack[: i + 1] for i, at in heads if (at.file, at.loop.line) == place), ())

    usual_first = sorted(trainer.shares, key=trainer.shares.__getitem__, reverse=True)
    stack = next(filter(None, map(leading_to_it, usual_first)), ())
    # What runs a script or a notebook's cell does not run it again.
    script = max((i for i, frame in enumerate(stack) if frame.name == "<module>"), default=0)
    callers = tuple(frame for frame in stack[script:] if not CALLS_ONCE.matches(frame))
    is_unread = any(origin_of(f.file) == "library" and not code.line(f) for f in callers)
    if loop.ended_at or is_unread or any_found(SERVES, callers):
        return True
    places = [(at.file, at.loop.line) for at in code.loops(callers)]
    around = places[: places.index(place)] if place in places else places
    iterators = (each.latest for each in series if each.latest.kind == "iterator")
    on_its_last_turn = {(each.file, each.line) for each in iterators if each.value == each.length}
    return not on_its_last_turn.issuperset(around)
