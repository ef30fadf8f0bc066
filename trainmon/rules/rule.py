"""What a kind of finding declares about itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from trainmon.analysis.ranks.team import Ranks
from trainmon.analysis.summary import Summary
from trainmon.rules.support import Claim
from trainmon.schema.report import Kind, Phase

HOST_LIMITS: Mapping[Kind, float] = dict.fromkeys(
    ("memory_pressure", "cpu_limited", "oversubscription"), 1 / 3
)
"""They slow every phase."""


@dataclass(frozen=True, kw_only=True)
class Rule:
    title: str
    judge: Callable[[Summary], Claim | None] | None = None
    judge_hang: Callable[[Summary], Claim | None] | None = None
    """A hang stands alone, so these are asked first."""
    judge_ranks: Callable[[Ranks], Claim | None] | None = None
    notes: Callable[[Summary], list[str]] | None = None
    """What it saw, but cannot claim yet."""
    phases: tuple[Phase, ...] = ()
    """Those in which its loss shows, so that the timeline can mark it."""
    pause: str | None = None
    """For a recurring pause, what the job does in it."""
    follows: Mapping[Kind, float] = field(default_factory=dict)
    """The kinds that may cause it. Each goes ahead once its cost is that part of this one's."""
    leads: Mapping[Kind, float] = field(default_factory=dict)
    """The same, seen from the cause."""
    refined_by: tuple[Kind, ...] = ()
    """It is left out where one of these, at half its cost or more, says it better."""
    needs_steps: bool = True
    """False where a single wait that outlasts the window shows the cause."""
    is_symptom: bool = False
    """It comes last, and leads only when nothing explains it."""
