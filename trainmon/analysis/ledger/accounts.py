"""Sorts the samples that are not the step's own work into accounts, and those into episodes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from trainmon.analysis.ledger.epoch_starts import waits_at_epoch_starts
from trainmon.analysis.loader.batch_wait import doing_of
from trainmon.analysis.stacks.debugging import aid_in
from trainmon.analysis.stacks.evidence import is_importing
from trainmon.analysis.stacks.profile import Shares
from trainmon.analysis.stacks.trainer import PhaseSample, TrainerTime
from trainmon.analysis.steps.counters import Count
from trainmon.frameworks.pattern import Pattern
from trainmon.schema.report import Kind, Phase
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.tick import Tick

_KIND_OF_PHASE: dict[Phase, Kind] = {
    "checkpoint": "checkpoint",
    "validation": "validation",
    "logging": "logging",
    "compile": "recompile",
    "rollout": "slow_rollout",
    "generation": "slow_rollout",
}
_STEPPING: tuple[Phase, ...] = ("forward", "backward", "optimizer", "sync", "transfer")
_EMPTY_CACHE = Pattern("torch/", "empty_cache")


class Account(NamedTuple):
    kind: Kind
    call: Frame | None = None
    """For the job's own code, the line of the training loop that calls it."""


class Episode(NamedTuple):
    """An account's samples between two steps."""

    start: float
    end: float
    seconds: float
    """Within the account's own code."""
    reads: float
    cut: bool
    """It was under way when watching began."""
    is_logged: bool = False
    """It is known from the job's own records, and not from samples."""


class Sampled(NamedTuple):
    """What one window holds of an account."""

    episodes: list[Episode]
    shares: Shares


def accounts_of(
    trainer: TrainerTime, ticks: Sequence[Tick], count: Count | None
) -> dict[Account, Sampled]:
    samples = trainer.timeline
    by_stack = {stack: _account(stack, trainer) for stack in trainer.shares}
    accounts = [by_stack[sample.stack] for sample in samples]
    shares: dict[Account, Shares] = defaultdict(dict)
    for stack, account in by_stack.items():
        if account:
            shares[account][stack] = trainer.shares[stack]
    # The same stacks also wait for ordinary batches, so these go by their time.
    for kind, indexes in waits_at_epoch_starts(samples, ticks, count).items():
        for index in indexes:
            accounts[index] = Account(kind)
        shares[Account(kind)] = trainer.shares_of(samples[index] for index in indexes)
        for stack, share in shares[Account(kind)].items():
            if account := by_stack[stack]:
                shares[account][stack] -= share
    episodes = _episodes(samples, accounts)
    return {account: Sampled(episodes[account], shares[account]) for account in episodes}


def _account(stack: Stack, trainer: TrainerTime) -> Account | None:
    phase, tag = trainer.phase_of[stack], trainer.code.tag(stack[-1])
    if phase != "data" and (tag == "collect" or _EMPTY_CACHE.found_in(stack[-1:])):
        return Account("gc")
    own_code = (
        phase == "other"
        or (phase == "forward" and tag == "sleep")
        or (phase == "data" and doing_of(stack, trainer) == "sampling")
    )
    if own_code and not (is_importing(stack) or aid_in(stack)):
        return Account("costly_code", next(reversed(trainer.reader.call_of(stack)), None))
    return Account(_KIND_OF_PHASE[phase]) if phase in _KIND_OF_PHASE else None


def _episodes(
    samples: Sequence[PhaseSample], accounts: Sequence[Account | None]
) -> dict[Account, list[Episode]]:
    found: dict[Account, list[Episode]] = defaultdict(list)
    under_way: set[Account] = set()
    has_stepped = False
    for sample, account in zip(samples, accounts, strict=True):
        seconds = sample.end - sample.start
        if account is None:
            if sample.phase in _STEPPING:
                under_way, has_stepped = set(), True
        elif account in under_way:
            start, _, before, reads, cut, _ = found[account].pop()
            episode = Episode(start, sample.end, before + seconds, reads + sample.reads, cut)
            found[account].append(episode)
        else:
            under_way.add(account)
            episode = Episode(sample.start, sample.end, seconds, sample.reads, not has_stepped)
            found[account].append(episode)
    return found
