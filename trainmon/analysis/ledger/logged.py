"""Enters the pauses that the job's records name, until enough of them have been watched."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import get_args

from trainmon.analysis.ledger.accounts import Account, Episode
from trainmon.analysis.ledger.bookings import Booking, total
from trainmon.analysis.ledger.entries import Entry
from trainmon.analysis.ledger.ledger import Ledger
from trainmon.analysis.records.pauses import Earlier, Logged, usual_lengths, usual_period
from trainmon.analysis.steps.schedules import Schedule
from trainmon.schema.records import LoggedKind
from trainmon.schema.samples import Frame
from trainmon.schema.setup import Interval

_WATCHED_ENOUGH = 3.0  # Periods, after which the samples know a pause as well as the records.
_OVERDUE = 2.0  # Periods, after which a pause that has not come again is taken to be over.
_LEAST_MARGIN = 0.005  # A record's own writing, and what runs between it and the pause.
_VAGUE = 0.02  # Of the time. A wider margin must be small beside the cost, or it tells nothing.
_FEW_STEPS = 0.05  # Of the window. A rate from less of it would rest on a handful of steps.
_MOST_COST = 0.99  # There are steps between two pauses.


@dataclass(frozen=True)
class Context:
    """What is known of the job besides its records."""

    now: float
    """Where the samples end."""
    schedules: Sequence[Schedule]
    intervals: Sequence[Interval]

    def schedule(self, kind: LoggedKind) -> Schedule | None:
        found = [each for each in self.schedules if each.kind == kind]
        return found[0] if len(found) == 1 else None

    def line(self, kind: LoggedKind, logged: Logged) -> Frame | None:
        """That of its schedule, or else of the only one of the loop's tests with its period."""
        alike = [each.at for each in self.intervals if each.every == logged.period_steps]
        if (schedule := self.schedule(kind)) and schedule.location:
            return schedule.location
        return alike[0] if len(alike) == 1 else None


def with_logged(watched: Ledger, earlier: Earlier, context: Context) -> Ledger:
    added: dict[Account, Entry] = {}
    for kind in get_args(LoggedKind):
        logged = earlier.pauses(kind)
        entry = logged and _entry(kind, logged, watched, context)
        if entry and context.now - earlier.read_at < _WATCHED_ENOUGH * (entry.period or 0.0):
            added[Account(kind)] = entry
    if not added:
        return watched
    entries, rare = {**watched.entries, **added}, watched.rare.union(added)
    return replace(watched, entries=entries, rare=rare, rate=_rate(watched, entries, rare))


def _entry(kind: LoggedKind, logged: Logged, ledger: Ledger, context: Context) -> Entry | None:
    seen = ledger.entries.get(Account(kind))
    if not (logged.stop_training or (seen and seen.is_pause)):
        return None
    watched = _not_logged(seen.episodes if seen else (), logged.episodes, context.now)
    ended = [*logged.episodes, *(each for each in watched if each.end < context.now)]
    # Samples miss a pause's edges, so they count only beside a single record.
    timed = logged.episodes if len(logged.episodes) > 1 else ended
    lengths = usual_lengths([each for each in timed if not each.cut])
    length = fmean(lengths)
    # A buffered log may lack the last one before watching began.
    period = usual_period(logged.episodes) or usual_period(ended)
    period = period or _scheduled_period(context.schedule(kind), length, ledger)
    if not period or period <= 0:
        return None
    episodes = (*logged.episodes, *watched)
    if context.now - episodes[-1].end > _OVERDUE * period:
        return None
    cost = min(_MOST_COST, length / period)
    spread = 2 * stdev(lengths) / len(lengths) ** 0.5 if len(lengths) > 1 else 0.0
    margin = max(_LEAST_MARGIN, (logged.margin + spread) / period)
    if margin > max(_VAGUE, cost / 2):
        return None
    if len(ended) == 1:
        margin = max(margin, cost)  # The job may have been stopped in it.
    if seen and total(seen.bookings):
        bookings = [b._replace(share=b.share * cost / total(seen.bookings)) for b in seen.bookings]
    else:
        bookings = [_booking(kind, context.line(kind, logged), cost)]
    return Entry(episodes, seen.share if seen else 0.0, cost, margin, True, period, bookings)


def _not_logged(watched: Sequence[Episode], logged: Sequence[Episode], now: float) -> list[Episode]:
    """Those after the last that is logged, without the strays of a few samples."""
    length, last = fmean(usual_lengths(logged)), logged[-1]
    later = (each for each in watched if (each.start + each.end) / 2 > last.end + length / 2)
    return [each for each in later if each.seconds > length / 4 or each.cut or each.end >= now]


def _scheduled_period(schedule: Schedule | None, length: float, ledger: Ledger) -> float | None:
    return schedule.period_steps / ledger.rate + length if schedule and ledger.rate else None


def _booking(kind: LoggedKind, line: Frame | None, cost: float) -> Booking:
    """No stack of it has been seen."""
    validates = kind == "validation"
    stack = (line,) if line else ()
    return Booking(stack, cost, kind, None if validates else "storage", None, validates, None)


def _rate(
    watched: Ledger, entries: Mapping[Account, Entry], rare: frozenset[Account]
) -> float | None:
    """The long-run rate, with the rare pauses at their new costs."""
    before, after = [watched.entries[a] for a in watched.rare], [entries[a] for a in rare]
    left_before, left = (1 - sum(each.cost for each in side) for side in (before, after))
    if not watched.rate or min(left_before, left) <= 0:
        return None
    rate = watched.rate * left / left_before
    if watched.is_paused:
        return rate  # It is from a window before the pause.
    stepped_before, stepped = (1 - sum(each.share for each in side) for side in (before, after))
    return rate * stepped_before / stepped if stepped >= _FEW_STEPS else None
