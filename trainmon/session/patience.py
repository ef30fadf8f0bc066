"""Ends a watch as soon as its evidence is enough."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trainmon.schema.round import TickOrRound
    from trainmon.session.watch import Watch
    from trainmon.sources.source import Source

AT_FIRST = 10.0  # Seconds. Telling a hang from a pause takes 8 of them.
_A_TICK_EARLY = 1.3  # Seconds, so that the samples which are asked for come in time.


def until_it_can_judge(
    source: "Source",
    watch: "Watch",
    at_first: float = AT_FIRST,
    tell: Callable[[str], object] = lambda _why: None,
) -> Iterator["TickOrRound"]:
    """The watch must have each tick before the next is asked for.

    `tell` is called once, with the reason, if it takes longer than `at_first`.
    """
    began, due, refreshed, told = None, at_first, False, False
    for tick in source:
        began = tick.time if began is None else began
        yield tick
        if refreshed:
            due, refreshed = tick.time - began + max(AT_FIRST, due) / 3, False
            if not (why := watch.lacks_evidence()):
                source.stop()
                due = math.inf
            elif not told:
                told = True
                tell(why)
        # Only once for each verdict: starting the samplers anew uses up their budget.
        elif refreshed := tick.time - began >= due - _A_TICK_EARLY:
            source.refresh()
