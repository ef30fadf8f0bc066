"""What the lists in runs/ say of each run of a public program."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

_LISTS = Path(__file__).resolve().parent / "runs"


class Twin(Struct, frozen=True, kw_only=True):
    """One that does just what an action says. The first fields tell which actions."""

    kinds: list[str]
    """Those of the finding."""
    by: Literal["settings", "times", "edit"]
    """What the action has: settings alone, a factor with or without them, or neither."""
    settings: dict[str, bool | int | None] | None = None
    times: int | None = None
    """These two are for a twin that follows only one value."""
    effect: str | None = None
    lines: list[str] = []
    """One of these must be the action's, if any are given."""
    or_no_line: bool = False
    does: str
    is_fixed: bool = False
    """It is the run's fixed twin, whose gain is known."""
    edit: str | None = None
    """The name by which followed/ knows its new code."""
    cycle: int
    """In calls of backward, and apart from a pause that it makes rarer."""
    pause_every: int | None = None
    """The calls of backward from one such pause to the next, in the job as it is."""
    interval: int | None = None
    """The same in the program's own unit, which is that of an action's setting."""
    warm_steps: int = 0
    """The calls of backward that pass before all its workers have started once."""


class Pause(Struct, frozen=True, kw_only=True):
    kind: str
    lines: list[str]
    """The test in the loop that starts it, and the calls beneath that."""
    every: int
    offset: int = 0
    """It begins when the calls of backward so far, divided by `every`, leave this."""


class Run(Struct, frozen=True, kw_only=True):
    name: str
    repository: str
    commit: str
    folder: str
    """The working directory within the checkout."""
    arguments: list[str]
    variables: dict[str, str]
    setup: str
    """The generated data, and any change that was made to run it."""
    fix: str
    """What the twin changes."""
    fixed_arguments: list[str] | None = None
    kinds: list[str]
    """The verdicts that rightly name the costliest loss."""
    lines: list[str]
    """The statements that are, call or build it: `file:line` or `file:first-last`."""
    cycle: int
    """The calls of backward after which the job's pattern repeats."""
    fixed_cycle: int
    backwards_per_step: float
    look_alike: str | None = None
    round: int = 0
    """That in which trainmon had its one try on it, or 0 if the program had been seen before."""
    card: Literal["slow", "fast"] | None = None
    """With one, it finds a CUDA device: that of the simulated driver."""
    twins: list[Twin] = []
    """The first that fits an action follows it."""
    pauses: list[Pause] = []
    """Those for validation, checkpoints or logging that take about 0.3 s or more."""

    def marked_lines(self) -> set[str]:
        """Each line of `lines`, as `file:line`."""
        return each_line(self.lines)


def each_line(spans: list[str]) -> set[str]:
    """Spells out each `file:first-last` as `file:line`."""
    lines = set()
    for each in spans:
        file, _, span = each.rpartition(":")
        first, _, last = span.partition("-")
        lines |= {f"{file}:{line}" for line in range(int(first), int(last or first) + 1)}
    return lines


def all_runs() -> list[Run]:
    lists = (path.read_bytes() for path in sorted(_LISTS.glob("*.json")))
    return [run for text in lists for run in msgspec.json.decode(text, type=list[Run])]
