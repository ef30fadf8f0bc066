"""The part of a tick that says how the job is set up. Advice takes its conditions from it."""

from typing import Literal

from msgspec import Struct

from trainmon.schema.samples import Frame, Stack

PauseKind = Literal["validation", "checkpoint", "logging"]
Scalar = bool | int | float | str | None
FeedTrait = Literal[
    "stream",
    "shards",
    "random",
    "device",
    "model",
    "handle",
    "generator",
    "changed",
    "unordered",
    "saves_state",
]
"""What the training loader and its data set are or do.

- `stream`: it is an IterableDataset. One that `shards` asks which worker it is in.
- `random`: its own code, apart from the transforms, draws random numbers.
- `device`: it makes or holds tensors on an accelerator.
- `model`: it calls a module that has parameters.
- `handle`, `generator`: it holds an open file or connection, or a random generator of its own.
- `changed`: the training loop calls one of its methods, such as `set_epoch`.
- `unordered`: the loader has in_order=False.
- `saves_state`: the loader is torchdata's, whose saved state depends on the number of workers.
"""


class Option(Struct, frozen=True, omit_defaults=True):
    """A number that the program takes from its command line, its configuration or a constant."""

    name: str
    value: int
    given_as: Literal["flag", "override", "variable"] = "flag"
    """As in `--workers 4`, Hydra's `data.workers=4`, or neither."""


class Transform(Struct, frozen=True, array_like=True):
    name: str
    is_random: bool | None
    """None if its code cannot be read."""


class Feed(Struct, frozen=True, omit_defaults=True):
    """The training loader and its data set."""

    traits: tuple[FeedTrait, ...] = ()
    transforms: tuple[Transform, ...] = ()
    """In their order, with lists within lists flattened."""
    arguments: tuple[str, ...] | None = None
    """The keywords that the source passes to the DataLoader. None if that is not known."""


class Interval(Struct, frozen=True, omit_defaults=True):
    """A test such as `if step % 500 == 0`, or the code between two epochs."""

    at: Frame
    lines: tuple[int, int]
    """The first and the last that it guards."""
    every: int
    option: Option | None = None
    """Where `every` comes from."""
    count: int | None = None
    """What it divides."""
    runs_on: bool = False
    """The counter is known not to start again in each epoch."""
    turns: int | None = None
    """The counts that must pass, after the one under way, until it runs. None if that is unknown,
    or if another of its conditions is false."""
    time: float | None = None
    """When those two were read."""
    does: tuple[PauseKind, ...] = ()
    """What its source shows that it surely does."""
    in_outer_loop: bool = False
    """Its loop is the one right around the innermost that trains, as an epoch's is."""
    tests: bool = True
    """False for code that runs after each turn of that loop, with no test."""

    def guards(self, stack: Stack) -> bool:
        """A pause that is known only from the job's records has the test as its stack."""
        if stack == (self.at,):
            return True
        first, last = self.lines
        return any(each.file == self.at.file and first <= each.line <= last for each in stack)


class Setup(Struct, frozen=True, omit_defaults=True):
    """The latest look. Ticks carry it along until the next."""

    options: dict[str, Scalar] = {}
    """Those that the frameworks declare. One that could not be read is left out."""
    feed: Feed | None = None
    intervals: tuple[Interval, ...] = ()
    built_at: dict[str, Frame] = {}
    """By class, the one line of the user's that builds an optimizer or a framework's object."""
    counts_validations: str | None = None
    """The name of something that would react later to rarer validations, such as `patience`."""

    def line_that_builds(self, call: str | None) -> Frame | None:
        """`call` may name several classes, with `|` between them, of which the job builds one."""
        frames = {self.built_at.get(name) for name in (call or "").split("|")} - {None}
        return frames.pop() if len(frames) == 1 else None
