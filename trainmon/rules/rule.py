"""What a kind of finding declares about itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from trainmon.analysis.ranks.team import Ranks
from trainmon.analysis.summary import Summary
from trainmon.rules.support import Claim
from trainmon.schema.report import Kind, Phase

HOST_LIMITS: tuple[Kind, ...] = ("memory_pressure", "cpu_limited", "oversubscription")
"""They slow every process of the job."""
TRAINER_LIMITS: tuple[Kind, ...] = (*HOST_LIMITS, "gil_contention", "debug_mode", "slowing_down")
"""They slow whichever of the trainer's lines they land on."""


@dataclass(frozen=True, kw_only=True)
class Rule:
    title: str
    judge: Callable[[Summary], Claim | None] | None = None
    judge_hang: Callable[[Summary], Claim | None] | None = None
    """A hang stands alone, so these are asked first."""
    judge_ranks: Callable[[Ranks], Claim | None] | None = None
    notes: Callable[[Summary], list[str]] | None = None
    """What it saw, but cannot claim yet."""
    rows: Literal["loader", "step"] | None = "step"
    """The part of the ledger that it prices, along with others. None if it has its own accounts."""
    phases: tuple[Phase, ...] = ()
    """Those in which its loss shows."""
    pause: str | None = None
    """For a recurring pause, what the job does in it."""
    causes: tuple[Kind, ...] = ()
    """The kinds that may bring it about, and then go before it."""
    needs_steps: bool = True
    """False where a single wait that outlasts the window shows the cause."""
    is_symptom: bool = False
    """Any other kind may be its cause."""

    @property
    def in_any_job(self) -> bool:
        """A DataLoader is judged alike whatever the model is written in."""
        return self.rows == "loader"
