"""The part of a tick that tells how far the job has come."""

from msgspec import Struct

STEP_NAMES = ("batch_idx", "step", "global_step", "iteration", "iter_num")
"""Locals kept as counters on their name alone, for loops whose source cannot be read."""


class Loop(Struct, frozen=True):
    line: int
    counters: tuple[str, ...] = ()
    """Local variables that the loop's header counts up, afresh each time it is entered."""
    tallies: tuple[str, ...] = ()
    """Local variables to which the loop's body adds one. They often run on across epochs."""
    trains: bool = False
    """Its body calls backward."""


class LoopCounter(Struct, frozen=True):
    file: str
    function: str
    name: str
    value: int


class CounterReading(Struct, frozen=True):
    time: float
    counters: tuple[LoopCounter, ...]


class WorkerReading(Struct, frozen=True):
    time: float
    pid: int
    batch_index: int


class Progress(Struct, frozen=True):
    counters: tuple[CounterReading, ...] = ()
    workers: tuple[WorkerReading, ...] = ()
