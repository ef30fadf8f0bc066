"""How often each kind of pause comes, how long it takes, and so what it costs in the long run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from trainmon.analysis.pauses.episodes import Episode, Pause
from trainmon.analysis.stacks.profile import Hot
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.schema.report import EventKind

_REMEMBERED = 12
_FREQUENT = 8
"""With this many in the window, the part of one at either end no longer bends the share."""
_DISTINCT_SAMPLES = 3
_OVERDUE = 2.0


@dataclass(frozen=True)
class Stall:
    episodes: tuple[Episode, ...]
    """Those from before the window too."""
    share: float
    """Of the window."""
    cost: float
    margin: float
    recurs: bool
    period: float | None
    """None where the samples cannot tell one occurrence from the next."""
    lines: list[Hot]

    @property
    def length(self) -> float | None:
        return self.period and self.cost * self.period

    def outlasts(self, window: float) -> bool:
        """Its period is so long that a window of this length says little of its cost."""
        return self.period is not None and self.period > window / 2


def stalls_of(
    pauses: Mapping[EventKind, Pause],
    earlier: Mapping[EventKind, Stall],
    trainer: TrainerTime,
    began: float,
) -> dict[EventKind, Stall]:
    """`earlier` holds the stalls as they were a tick ago, and `began` is when watching did."""
    stalls = {}
    for kind in {**earlier, **pauses}:
        pause = pauses.get(kind, Pause([], {}, []))
        if stall := _stall(pause, earlier.get(kind), trainer, began):
            stalls[kind] = stall
    return stalls


def _stall(pause: Pause, earlier: Stall | None, trainer: TrainerTime, began: float) -> Stall | None:
    opened, now = trainer.timeline[0].start, trainer.timeline[-1].end
    spacing = trainer.spacing
    episodes = _joined(earlier.episodes if earlier else (), pause.episodes, opened)
    if not episodes:
        return None
    share = sum(pause.shares.values())
    cycles = _whole_cycles(episodes, under_way=episodes[-1].end >= now)
    gaps = [after.start - before.end for before, after in pairwise(episodes)]
    # A stray sample can split one pause in two.
    apart = [gap for gap in gaps if gap >= _DISTINCT_SAMPLES * spacing]
    long = sum(each.reads for each in episodes) >= _DISTINCT_SAMPLES * len(episodes)
    period = None
    if cycles and long and len(apart) > len(gaps) / 2:
        period = (cycles[-1] - cycles[0]) / (len(cycles) - 1)

    if len(pause.episodes) >= _FREQUENT:
        cost, margin = share, trainer.margin(share)
    elif period:
        if now - episodes[-1].end > _OVERDUE * period:
            return None
        inside = [each for each in episodes if cycles[0] < (each.start + each.end) / 2 < cycles[-1]]
        cost = sum(each.seconds for each in inside) / (cycles[-1] - cycles[0])
        # Each occurrence is timed to within a sample or two at either end.
        margin = min(trainer.margin(cost), 4 * spacing / period / len(inside) ** 0.5)
    else:
        cost = min(1.0, sum(each.seconds for each in episodes) / (now - min(began, opened)))
        margin = trainer.margin(cost)
    return Stall(
        episodes=tuple(episodes),
        share=share,
        cost=cost,
        margin=margin,
        recurs=bool(apart) or len(gaps) > _DISTINCT_SAMPLES,
        period=period,
        lines=pause.lines or (earlier.lines if earlier else []),
    )


def _joined(earlier: Sequence[Episode], seen: Sequence[Episode], opened: float) -> list[Episode]:
    """The window's own episodes, and those before it. One may reach across its edge."""
    before = [each for each in earlier if each.start <= opened]
    inside = list(seen)
    if before and inside and inside[0].start < before[-1].end:
        old, new = before.pop(), inside[0]
        density = new.seconds / (new.end - new.start)
        seconds = old.seconds + density * max(0.0, new.end - old.end)
        inside[0] = Episode(old.start, new.end, seconds, max(old.reads, new.reads), old.cut)
    return [*before[-_REMEMBERED:], *inside] if len(inside) < _FREQUENT else inside


def _whole_cycles(episodes: Sequence[Episode], under_way: bool) -> list[float]:
    """The moments that bound whole periods: the starts that were seen, or else the ends."""
    starts = [each.start for each in episodes if not each.cut]
    ends = [each.end for each in episodes[: -1 if under_way else None]]
    moments = max(starts, ends, key=len)
    return moments if len(moments) > 1 else []
