"""What the catalogue says of each job."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

REPOSITORY = Path(__file__).resolve().parents[2]

Environment = Literal["plain", "frameworks", "old-python", "new-python"]


class Skipped(Exception):
    """This machine lacks the rights or the interpreter for a case."""


@dataclass(frozen=True)
class Case:
    name: str
    script: Path
    faults: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Each planted kind, costliest first, with a piece of text from each planted statement."""
    arguments: tuple[str, ...] = ()
    environment: Environment = "plain"
    batch_size: int | None = None
    num_workers: int | None = None
    epoch_steps: int | None = None
    phases: dict[str, str] = field(default_factory=dict)
    """Functions for the timers, beyond torch's own: `name` in the script, or `module:name`."""
    compiles: bool = False
    cpu_quota: float | None = None
    """In cores. The twin runs without it."""
    memory_headroom: int | None = None
    """Once the job is steady, its cgroup's limit is set this many bytes above its use."""

    @property
    def hangs(self) -> bool:
        return bool(self.faults.keys() & {"loader_hang", "blocked"})

    @property
    def has_gain(self) -> bool:
        return bool(self.faults) and not self.hangs and "memory_pressure" not in self.faults
