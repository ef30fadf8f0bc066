"""The time that Python's garbage collector takes. It has no frame, so the polls have to tell."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from trainmon.analysis.stacks.profile import margin
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.schema.report import Phase
from trainmon.schema.tick import Tick

_FEWEST_POLLS = 20  # With fewer, one poll is 5% of the time.
_POLLS_APART = 1.5  # Polls that are nearer were in a row, and so may have caught one collection.


@dataclass(frozen=True)
class Collections:
    share: float
    margin: float
    polls: int
    caught: int
    """In how many of them the collector ran."""
    lands_in: Phase | None
    """The phase whose lines most of them interrupt."""


def collections_of(ticks: Sequence[Tick], trainer: TrainerTime) -> Collections | None:
    """None unless they recur: one collection says nothing of the long run."""
    polls = sum(tick.progress.polls for tick in ticks[1:])
    times = [time for tick in ticks[1:] for time in tick.progress.collecting]
    if polls < _FEWEST_POLLS:
        return None
    spacing = (ticks[-1].time - ticks[0].time) / polls
    if not any(after - before > _POLLS_APART * spacing for before, after in pairwise(times)):
        return None
    timeline = trainer.timeline
    places = (bisect_right(timeline, time, key=lambda sample: sample.start) for time in times)
    phases = Counter(timeline[place - 1].phase for place in places if place)
    usual = next((p for p, count in phases.items() if 2 * count > phases.total()), None)
    share = len(times) / polls
    return Collections(share, margin(share, polls), polls, len(times), usual)
