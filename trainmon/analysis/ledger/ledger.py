"""All of the trainer's time: the step's own work, each account, and what was not sampled."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from trainmon.analysis.host.usage import Usage
from trainmon.analysis.ledger.accounts import Account, Sampled
from trainmon.analysis.ledger.bookings import Booking, bookings_of, doing_in, total
from trainmon.analysis.ledger.entries import Entry, entry_of, with_period
from trainmon.analysis.stacks.python_work import PythonWork
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.pace import Pace
from trainmon.analysis.steps.schedules import Schedule
from trainmon.schema.report import EventKind, Kind

_FEW_STEPS = 0.05  # Of the window. A rate from less of it would rest on a handful of steps.


@dataclass(frozen=True)
class Ledger:
    entries: Mapping[Account, Entry] = field(default_factory=dict)
    steps: Sequence[Booking] = ()
    """The step's own work, as shares of the last window that was mostly steps."""
    rare: frozenset[Account] = frozenset()
    """Those that count at their cost in the long run, whatever the window holds of them."""
    rate: float | None = None
    """Steps a second in the long run."""
    unsampled: float = 0.0
    is_paused: bool = False
    """A pause fills most of the window, far beyond its usual share."""

    def recurring(self, kind: Kind) -> list[Entry]:
        """What happened once says nothing of the long run."""
        return [e for account, e in self.entries.items() if account.kind == kind and e.recurs]

    def period_of(self, account: Account) -> float | None:
        """None also for what comes in every step."""
        entry = self.entries[account]
        in_every_step = entry.period and self.rate and round(entry.period * self.rate) <= 1
        return entry.period if entry.recurs and not in_every_step else None

    def lasting(self) -> list[Booking]:
        """The step's own work and what recurs, each at its cost."""
        return [*self.steps, *(b for e in self.entries.values() if e.recurs for b in e.bookings)]

    def pauses_longer_than(self, seconds: float) -> list[tuple[float, float]]:
        """The times of those that come once or are that far apart, with no steps in them."""
        apart = (each for each in self.entries.values() if each.is_pause)
        apart = (each for each in apart if (each.period or math.inf) > seconds)
        return [(episode.start, episode.end) for each in apart for episode in each.episodes]

    def everything(self) -> Iterator[tuple[Account | None, Booking]]:
        """With shares of the sampled time, which add up to 1."""
        rare = sum(self.entries[account].cost for account in self.rare)
        others = {a: e for a, e in self.entries.items() if a not in self.rare}
        rest = total(self.steps) + sum(each.share for each in others.values())
        scale = max(0.0, 1 - rare) / rest if rest else 0.0
        yield from ((None, each._replace(share=each.share * scale)) for each in self.steps)
        for account, entry in self.entries.items():
            factor = (
                1 / max(1.0, rare) if account in self.rare else scale * entry.share / entry.cost
            )
            yield from ((account, b._replace(share=b.share * factor)) for b in entry.bookings)


def ledger_of(
    trainer: TrainerTime,
    accounts: Mapping[Account, Sampled],
    python: Sequence[PythonWork],
    pace: Pace,
    usage: Usage | None,
    earlier: Ledger,
    began: float,
    schedules: Sequence[Schedule],
) -> Ledger:
    """`earlier` is the ledger as it was a tick ago, and `began` is when watching did."""
    works = {stack: work for work in python for stack in work.stacks}
    entries, left = {}, dict(trainer.shares)
    for account in {**earlier.entries, **accounts}:
        episodes, shares = accounts.get(account, Sampled([], {}))
        for stack, share in shares.items():
            left[stack] -= share
        bookings = bookings_of(shares, doing_in(shares, trainer, usage), trainer, works)
        before = earlier.entries.get(account)
        # A save or a validation shows in its frames. Of other code, only the counter can tell.
        count = None if account.kind in get_args(EventKind) else pace.count
        entry = entry_of(episodes, bookings, before, trainer, count, began)
        if entry and entry.cost > 0:
            entries[account] = entry
    entries |= _by_their_schedules(entries, schedules, earlier, trainer, pace)
    opened, now = trainer.timeline[0].start, trainer.timeline[-1].end
    rare = {a: each for a, each in entries.items() if each.outlasts(now - opened)}
    beyond_the_usual = (each.share for each in entries.values() if each.share > 2 * each.cost)
    is_paused = bool(earlier.steps) and sum(beyond_the_usual) > 1 / 2
    stepping = 1 - sum(each.share for each in rare.values())
    is_paused |= bool(earlier.steps) and stepping < _FEW_STEPS
    rate = earlier.rate if is_paused else None
    if pace.steps and not is_paused and stepping >= _FEW_STEPS:
        rate = pace.steps.per_second / stepping * (1 - sum(each.cost for each in rare.values()))
    return Ledger(
        entries=entries,
        steps=earlier.steps if is_paused else bookings_of(left, None, trainer, works),
        rare=frozenset(rare),
        rate=rate if rate and rate > 0 else None,
        unsampled=trainer.unsampled(opened, now) / (now - opened),
        is_paused=is_paused,
    )


def is_scheduled_by(account: Account, entry: Entry, schedule: Schedule) -> bool:
    covered = total(each for each in entry.bookings if schedule.covers(account.kind, each.stack))
    return covered > entry.cost / 2


def _by_their_schedules(
    entries: Mapping[Account, Entry],
    schedules: Sequence[Schedule],
    earlier: Ledger,
    trainer: TrainerTime,
    pace: Pace,
) -> dict[Account, Entry]:
    """A pause whose period is known need be seen only once."""
    once = {
        a: e for a, e in entries.items() if not e.recurs and e.is_whole(trainer.timeline[-1].end)
    }
    stepping = 1 - sum(each.share for each in entries.values() if not each.recurs)
    rate = pace.steps.per_second / stepping if pace.steps and stepping >= _FEW_STEPS else None
    found = {}
    for account, entry in once.items():
        periods = [each.period_steps for each in schedules if is_scheduled_by(account, entry, each)]
        before = earlier.entries.get(account)
        if periods and rate:
            found[account] = with_period(entry, max(periods) / rate, trainer)
        elif not rate and before and before.period and before.length:  # It shows no steps now.
            found[account] = with_period(entry, before.period - before.length, trainer)
    return {account: entry for account, entry in found.items() if entry}
