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


TickOrRound = Tick | Round
"""What a source yields. One trainer on this host gives bare ticks."""


def ticks_in(reading: TickOrRound) -> Iterator[Tick]:
    if isinstance(reading, Tick):
        yield reading
    else:
        yield from (tick for node in reading.nodes for tick in node.ticks)
