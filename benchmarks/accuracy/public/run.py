"""What the lists in runs/ say of each run of a public program."""

from pathlib import Path

import msgspec
from msgspec import Struct

_LISTS = Path(__file__).resolve().parent / "runs"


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

    def marked_lines(self) -> set[str]:
        """Each line of `lines`, as `file:line`."""
        marked = set()
        for each in self.lines:
            file, _, span = each.rpartition(":")
            first, _, last = span.partition("-")
            marked |= {f"{file}:{line}" for line in range(int(first), int(last or first) + 1)}
        return marked


def all_runs() -> list[Run]:
    lists = (path.read_bytes() for path in sorted(_LISTS.glob("*.json")))
    return [run for text in lists for run in msgspec.json.decode(text, type=list[Run])]
