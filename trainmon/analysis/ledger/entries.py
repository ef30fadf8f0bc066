"""How often an account's episodes come, how long they take, and so its cost in the long run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median_low

from trainmon.analysis.ledger.accounts import Episode
from trainmon.analysis.ledger.bookings import Booking, total
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.counters import Count

_REMEMBERED = 12  # Episodes. More would hardly sharpen a period, and would hide a change in it.
_FREQUENT = 8  # With as many in the window, the part of one at either end bends no share.
_DISTINCT_READS = 3  # Fewer in a row come by chance, also of code that runs in every step.
_FAR_LONGER = 16  # Times the median episode. A busy host stretches the same work by less.
_OVERDUE = 2.0  # Periods, after which a pause that has not come again is taken to be over.
_FIRST_TIME = 0.2  # Of a pause's length, by which one occurrence may differ from the usual.
_SURELY_SEEN = 6  # Reads expected in it. All of them miss it once in 400 times.


@dataclass(frozen=True)
class Entry:
    episodes: tuple[Episode, ...]
    """Those from before the window too."""
    share: float
    """Of the window."""
    cost: float
    margin: float
    recurs: bool
    period: float | None
    """None where the samples cannot tell one occurrence from the next."""
    bookings: list[Booking]
    """Their shares add up to `cost`."""

    @property
    def is_pause(self) -> bool:
        """As opposed to work that is spread over the steps."""
        return self.period is not None or not self.recurs

    @property
    def length(self) -> float | None:
        return self.period and self.cost * self.period

    def is_whole(self, now: float) -> bool:
        """Its latest episode was seen from its start to its end."""
        return not self.episodes[-1].cut and self.episodes[-1].end < now

    def outlasts(self, window: float) -> bool:
        """Its period is so long that a window of this length says little of its cost."""
        return self.period is not None and self.period > window / 2


def entry_of(
    seen: Sequence[Episode],
    bookings: list[Booking],
    earlier: Entry | None,
    trainer: TrainerTime,
    count: Count | None,
    began: float,
) -> Entry | None:
    """`earlier` is the entry as it was a tick ago, and `began` is when watching did."""
    opened, now = trainer.timeline[0].start, trainer.timeline[-1].end
    share, everything = total(bookings), _joined(earlier.episodes if earlier else (), seen, opened)
    pauses = _pauses_among(everything, trainer, count)
    if not (pauses or seen):
        return None
    period, cost = None, share
    margin = trainer.margin(cost)
    if cycles := _whole_cycles(pauses, trainer):
        period = (cycles[-1] - cycles[0]) / (len(cycles) - 1)
    if period and _is_over(pauses, period, trainer):
        return Entry(tuple(seen), share, cost, margin, False, None, bookings) if seen else None
    in_steps = sum(each.seconds for each in everything if each not in pauses and each in seen)
    if period and sum(each.end > opened for each in pauses) < _FREQUENT:
        inside = [each for each in pauses if cycles[0] < (each.start + each.end) / 2 < cycles[-1]]
        sampled = cycles[-1] - cycles[0] - trainer.unsampled(cycles[0], cycles[-1])
        cost = min(1.0, sum(each.seconds for each in inside) / sampled + in_steps / (now - opened))
        # Each occurrence is timed to within a sample or two at either end.
        margin = min(trainer.margin(cost), 4 * trainer.spacing / period / len(inside) ** 0.5)
    elif not period and pauses and began < opened - trainer.tracks[0].seconds:
        cost = min(1.0, sum(each.seconds for each in pauses) / (now - began))
        margin = trainer.margin(cost)
    if earlier and pauses and share * (now - opened) < pauses[-1].seconds / 2:
        bookings = earlier.bookings  # The window holds too little of it to show its lines.
    scaled = [each._replace(share=each.share * cost / total(bookings)) for each in bookings]
    recurs = _recurs(pauses or seen, trainer, count)
    return Entry(tuple(pauses or seen), share, cost, margin, recurs, period, scaled)


def with_period(entry: Entry, between: float, trainer: TrainerTime) -> Entry | None:
    """For a pause that was seen once, and comes again after `between` seconds of steps.

    None if it has not come again when it should have.
    """
    # A stray sample can split one pause in two.
    length = sum(each.seconds for each in entry.episodes)
    period = between + length
    is_timed = sum(each.reads for each in entry.episodes) >= _DISTINCT_READS
    if not is_timed or trainer.timeline[-1].end - entry.episodes[-1].end > _OVERDUE * period:
        return None
    cost = length / period
    # The first may be slower than the rest, as it fills caches.
    margin = _FIRST_TIME * cost * (1 - cost) + 2 * trainer.spacing / period
    bookings = [each._replace(share=each.share * cost / entry.cost) for each in entry.bookings]
    return replace(entry, cost=cost, margin=margin, recurs=True, period=period, bookings=bookings)


def _is_over(pauses: Sequence[Episode], period: float, trainer: TrainerTime) -> bool:
    """It is overdue, and not just short enough to fall between sparse samples."""
    due, now = pauses[-1].start + period, trainer.timeline[-1].end
    later = (track for track in trainer.tracks if track.end > due and track.seconds)
    reads = sum(track.reads * min(1.0, (track.end - due) / track.seconds) for track in later)
    expected = reads * median_low(each.seconds for each in pauses) / period
    return now - pauses[-1].end > _OVERDUE * period and expected >= _SURELY_SEEN


def _joined(earlier: Sequence[Episode], seen: Sequence[Episode], opened: float) -> list[Episode]:
    """The window's own episodes, and those before it. One may reach across its edge."""
    before = [each for each in earlier if each.start <= opened]
    inside = list(seen)
    if before and inside and inside[0].start < before[-1].end:
        old, new = before.pop(), inside[0]
        density = new.seconds / (new.end - new.start)
        seconds = old.seconds + density * max(0.0, new.end - old.end)
        inside[0] = Episode(old.start, new.end, seconds, max(old.reads, new.reads), old.cut)
    return [*before[-_REMEMBERED:], *inside]


def _pauses_among(
    episodes: list[Episode], trainer: TrainerTime, count: Count | None
) -> list[Episode]:
    """The episodes that can be timed one by one, if they hold most of the account's time."""
    opened, lengths = trainer.timeline[0].start, [each.seconds for each in episodes]
    alike = episodes
    # The same code may do a little in every step, and much now and then.
    if episodes and max(lengths) >= _FAR_LONGER * (usual := median_low(lengths)):
        alike = [each for each in episodes if each.seconds > math.sqrt(usual * max(lengths))]
    seconds = sum(each.seconds for each in alike if not _steps_go_on(each, trainer, count))
    timed = sum(each.reads for each in alike) >= _DISTINCT_READS * len(alike)
    lately = sum(each.seconds for each in episodes if each in alike or each.end > opened)
    return alike if timed and seconds > lately / 2 else []


def _steps_go_on(episode: Episode, trainer: TrainerTime, count: Count | None) -> bool:
    """Where an account takes most of each step, the model between its turns goes unsampled."""
    edge = _DISTINCT_READS * trainer.spacing
    course = count.course if count else ()
    steps = [n for time, n in course if episode.start + edge < time < episode.end - edge]
    return bool(steps) and steps[-1] - steps[0] >= 2


def _recurs(episodes: Sequence[Episode], trainer: TrainerTime, count: Count | None) -> bool:
    if len(episodes) > _DISTINCT_READS + 1 or _apart(episodes, trainer):
        return True
    return any(_steps_go_on(each, trainer, count) for each in episodes)


def _apart(episodes: Sequence[Episode], trainer: TrainerTime) -> int:
    """How many follow the one before by more than a stray sample, which can split one in two."""
    gaps = (after.start - before.end for before, after in pairwise(episodes))
    return sum(gap >= _DISTINCT_READS * trainer.spacing for gap in gaps)


def _whole_cycles(pauses: Sequence[Episode], trainer: TrainerTime) -> list[float]:
    """The moments that bound whole periods: the starts that were seen, or else the ends."""
    starts = [each.start for each in pauses if not each.cut]
    ends = [each.end for each in pauses if each.end < trainer.timeline[-1].end]
    moments = max(starts, ends, key=len)
    return moments if len(moments) > 1 and 2 * _apart(pauses, trainer) >= len(pauses) else []
