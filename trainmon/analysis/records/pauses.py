"""The pauses that the job's records name, as episodes on the clock of the ticks."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median_low
from typing import NamedTuple

from trainmon.analysis.ledger.accounts import Episode
from trainmon.schema.records import LoggedKind, LoggedPause, Timeline
from trainmon.schema.tick import Tick

_SHORTEST = 0.001  # Seconds. An episode must have a length.


class Logged(NamedTuple):
    """The pauses of one kind."""

    episodes: list[Episode]
    margin: float
    """Of a length, in seconds."""
    period_steps: int | None
    """As the log counts them. None unless most are equally far apart."""
    stop_training: bool


class Earlier(NamedTuple):
    timeline: Timeline
    ahead: float
    """Of the wall clock, over that of the ticks."""

    @property
    def read_at(self) -> float:
        return self.timeline.read_at - self.ahead

    def pauses(self, kind: LoggedKind) -> Logged | None:
        pauses = [each for each in self.timeline.pauses if each.kind == kind]
        if not pauses:
            return None
        return Logged(
            episodes=[self._episode(each) for each in pauses],
            margin=median_low(each.margin for each in pauses),
            period_steps=_period_steps(pauses),
            stop_training=all(each.stops_training for each in pauses),
        )

    def _episode(self, pause: LoggedPause) -> Episode:
        end, seconds = pause.end - self.ahead, max(_SHORTEST, pause.seconds)
        return Episode(end - seconds, end, seconds, reads=0, cut=False, is_logged=True)


def earlier_of(ticks: Sequence[Tick]) -> Earlier | None:
    for tick in reversed(ticks):
        if tick.records and tick.records.timeline:
            return Earlier(tick.records.timeline, tick.wall_time - tick.time)
    return None


def usual_lengths(episodes: Sequence[Episode]) -> list[float]:
    """Without those in which the job was stopped, or that warmed something up."""
    usual = median_low(each.seconds for each in episodes)
    return [each.seconds for each in episodes if each.seconds <= 2 * usual]


def usual_period(episodes: Sequence[Episode]) -> float | None:
    """The longest may hold a stop. A median alone would overrate pauses that come in bunches."""
    periods = sorted(after.end - before.end for before, after in pairwise(episodes))
    if not periods:
        return None
    is_odd = len(periods) > 2 and periods[-1] > 1.5 * periods[-2]
    return fmean(periods[:-1] if is_odd else periods)


def _period_steps(pauses: Sequence[LoggedPause]) -> int | None:
    steps = [each.step for each in pauses if each.step is not None]
    apart = [after - before for before, after in pairwise(steps)]
    usual = median_low(apart) if apart else 0
    return usual if usual > 0 and 2 * apart.count(usual) > len(apart) else None
