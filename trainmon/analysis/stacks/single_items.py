"""Finds a loop that calls the model on one item at a time."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.code import LoopAt
from trainmon.analysis.stacks.profile import Shares, only
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.pace import Pace
from trainmon.schema.tick import Tick

_MOSTLY_OVERHEAD = 0.15
"""Of a loop's time, with the GIL held. Loops over real matrix products measured 10% at most, and
batching those gains little."""
_CALLS_THE_MODEL = 1 / 4  # Of a loop's time. With less, its other work is what costs.
_MOST_BRANCHES = 16  # A loop over heads or scales may match a smaller batch by chance.


class SingleItems(NamedTuple):
    at: LoopAt
    share: float


def single_items(
    trainer: TrainerTime, stacks: Shares, ticks: Sequence[Tick], pace: Pace
) -> SingleItems | None:
    """The costliest such loop around these stacks, if the calls' overhead is what it costs."""
    counters = (each for tick in ticks for r in tick.progress.counters for each in r.counters)
    of_one = {(e.file, e.line) for e in counters if e.loader and e.loader.batch_size == 1}
    batch = (pace.loader.batch_size if pace.loader else None) or 0
    over_a_batch = {at for at, turns in pace.turns.items() if turns == batch > _MOST_BRANCHES}
    loops: dict[LoopAt, Shares] = defaultdict(dict)
    for stack, share in stacks.items():
        outside = trainer.code.loops(patterns.above_model(stack))
        for at in trainer.code.loops(stack):
            place = at.file, at.loop.line
            is_inner = at not in trainer.step_loops and not (at.loop.sequential or at.loop.does)
            feeds_items = at in outside and (at.loop.itemwise or place in of_one)
            if is_inner and (feeds_items or place in over_a_batch):
                loops[at][stack] = share
    found = []
    for at, shares in loops.items():
        share = sum(shares.values())
        held = sum((trainer.gil or {}).get(stack, 0.0) for stack in shares)
        in_model = sum(only(shares, patterns.MODULE_CALL.found_in).values())
        if held >= _MOSTLY_OVERHEAD * share and in_model >= _CALLS_THE_MODEL * share:
            found.append(SingleItems(at, share))
    return max(found, key=lambda each: each.share, default=None)
