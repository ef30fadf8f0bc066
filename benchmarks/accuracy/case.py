"""What the catalogue says of each job."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from trainmon.schema.report import HANGS

REPOSITORY = Path(__file__).resolve().parents[2]

Environment = Literal["plain", "frameworks", "packages", "old-python", "new-python"]
Device = Literal["cpu", "simulated", "cuda"]


class Skipped(Exception):
    """This machine lacks the rights, the interpreter or the GPU for a case."""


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
    device: Device = "cpu"
    variables: dict[str, str] = field(default_factory=dict)
    """For the job, and for the simulated driver."""
    twin_variables: dict[str, str] | None = None
    """In their place, where they hold the fault."""
    neighbour: tuple[Path | str, ...] = ()
    """A script, with its arguments, that runs beside the job but not beside the twin."""
    has_twin: bool = True
    watch_seconds: float | None = None
    """In place of the usual length."""
    ranks: int = 1
    starts_its_ranks: bool = False
    """Otherwise torchrun does."""
    odd_rank: int | None = None
    """The one that the fault is planted in. It, or else rank 0, is the one that is timed."""

    @property
    def hangs(self) -> bool:
        return bool(self.faults.keys() & set(HANGS))

    @property
    def has_gain(self) -> bool:
        """trainmon predicts none for a hang, a coming failure or a move to the GPU."""
        without = self.hangs or self.faults.keys() & {"memory_pressure", "gpu_unused"}
        return bool(self.faults) and self.has_twin and not without
