"""What came in during about one second from a job of several ranks, or from other hosts.

A tick keeps the clock of its own host. Only the round is on the clock of whoever gathered it.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from trainmon.schema.tick import Exit, Job, Tick

NodeState = Literal["connecting", "live", "silent", "ended", "failed"]


class Outage(Struct, frozen=True):
    """From the last reading of one connection to the first of the next, in our Unix time."""

    since: float
    until: float


class Node(Struct, frozen=True):
    name: str
    ticks: tuple[Tick, ...] = ()
    """A rank on another host may have none in a round, or several."""
    state: NodeState = "live"
    problem: str | None = None
    """Why it is silent, or has failed."""
    version: str | None = None
    clock_offset: float | None = None
    """Seconds by which its time of day is ahead of ours, less the delay on the way."""
    notes: tuple[str, ...] = ()
    outages: tuple[Outage, ...] = ()
    """The longest few so far."""
    reconnections: int = 0
    unheard_since: float | None = None
    """When it last reported, in our Unix time, if it is now silent or has failed."""
    job_gone: bool = False
    """Its job has ended, though no tick says so."""


class Requeue(Struct, frozen=True):
    wall_time: float
    reason: str | None = None
    """Slurm's word, such as PREEMPTED."""


class SlurmLife(Struct, frozen=True, omit_defaults=True):
    """What has become of a Slurm job while it was followed."""

    trainings: int = 1
    """How many were watched, one after the other."""
    requeues: tuple[Requeue, ...] = ()
    """The latest few."""
    state: str | None = None
    """Slurm's, in a round that comes after a training."""
    missed: str | None = None
    """Why a part of the job could not be watched."""


class Round(Struct, frozen=True):
    time: float
    wall_time: float
    job: Job
    nodes: tuple[Node, ...]
    ended: bool = False
    exit: Exit | None = None
    """The launcher's."""
    named: bool = False
    """The user gave the PID of `job`. If that is a rank, it stays the one shown in detail."""
    launchers: tuple[int, ...] = ()
    """Of a round from one host: the PIDs that would start its ranks anew."""
    slurm: SlurmLife | None = None
    """With it, more rounds may follow one that has ended. Between trainings they have no nodes."""


TickOrRound = Tick | Round
"""What a source yields. One trainer on this host gives bare ticks."""


def ticks_in(reading: TickOrRound) -> Iterator[Tick]:
    if isinstance(reading, Tick):
        yield reading
    else:
        yield from (tick for node in reading.nodes for tick in node.ticks)
