"""The part of a tick that tells how far the job has come."""

from typing import Literal

from msgspec import Struct

from trainmon.schema.pace import Loader

STEP_NAMES = ("batch_idx", "step", "global_step", "iteration", "iter_num")
"""Variables kept as counters on their name alone, for loops whose source cannot be read."""

RunKind = Literal["optimizer", "epochs", "environment", "accumulation"]
"""Counts over the whole run, which belong to no one loop, and a trainer's batches an update."""
UpdateSource = Literal["state", "version", "scheduler", "trainer"]
"""An `optimizer` counter's name. A parameter's version also rises when other code changes it, and
a scheduler may count epochs."""


class Keeping(Struct, frozen=True):
    """A line that gathers a tensor with its graph in each turn of a loop."""

    line: int
    is_sum: bool
    """As `total += loss`. Otherwise it appends to a list."""
    emptied: bool
    """A loop further out starts the sum or the list afresh, as for each epoch."""


class Loop(Struct, frozen=True):
    line: int
    tallies: tuple[str, ...] = ()
    """Variables to which the loop's body adds one. They often run on across epochs."""
    trains: bool = False
    """Its body calls backward, itself or through a function of the same file."""
    nests: bool = False
    """It does so within a further loop, as an epoch's loop does."""
    conditional: bool = False
    """It is a `while`."""
    held_out: bool = False
    """It runs over something named like test data, or like any loader but training's."""
    endless: bool = False
    """Only a `break` or a `return` ends it."""
    sequential: bool = False
    """Each turn needs the result of the one before, as a loop over time does."""
    itemwise: bool = False
    """Its body makes a batch of one item, as with `unsqueeze(0)`."""
    does: Literal["rollout", "generation", "requests"] | None = None
    """It steps an environment, feeds the model its own choices, or calls a server."""
    keeps: tuple[Keeping, ...] = ()
    shared: bool = False
    """It calls backward only under a test that holds for a whole pass, so it may validate too."""


class LoopCounter(Struct, frozen=True, omit_defaults=True):
    file: str
    function: str
    name: str
    value: int
    line: int = 0
    """The loop's, where the source shows it."""
    kind: Literal["variable", "iterator", "loader", "framework", "collected", RunKind] = "variable"
    """An `iterator` is the loop's own. A `loader` feeds the loop, perhaps not one for one.
    `collected` is the length of the list that a rollout fills."""
    length: int | None = None
    ended_at: int | None = None
    """The highest value from which it was lately seen to start again."""
    loader: Loader | None = None
    data: int = 0
    """Tells apart the things that one loop runs over, such as two loaders."""
    learns: bool = False
    """Backward or the optimizer has been seen in this loop, on this data."""
    skipped: int = 0
    """The turns before its `range` starts, as in a run that was resumed."""
    environments: int | None = None
    """Of a rollout: how many environments each turn steps."""
    caller: int = 0
    """Tells apart the chains of calls that lead to one loop: one may train, and one evaluate."""
    aside: bool = False
    """The loop is known to learn, but only for other callers."""


class CounterReading(Struct, frozen=True):
    time: float
    counters: tuple[LoopCounter, ...]
    """For each thread, outermost loop first."""


class Progress(Struct, frozen=True):
    counters: tuple[CounterReading, ...] = ()
    peer: str | None = None
    """The server of a loop that makes requests, while no step passes."""
    polls: int = 0
    """How often we looked whether the garbage collector runs."""
    collecting: tuple[float, ...] = ()
    """The times at which it did."""
