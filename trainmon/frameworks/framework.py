"""All that trainmon knows of one framework or library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from trainmon.frameworks.pattern import Pattern
from trainmon.schema.report import Phase

FramesByPhase = Mapping[Phase, tuple[Pattern, ...]]
Setting = Literal["num_workers", "persistent_workers", "validation_interval", "checkpoint_interval"]


@dataclass(frozen=True, kw_only=True)
class Framework:
    name: str
    phases: FramesByPhase = field(default_factory=dict)
    """The frames that it shows in each phase."""
    trainer: tuple[Pattern, ...] = ()
    """Frames that show that it runs the training loop, and so that its settings apply."""
    computes_loss: tuple[Pattern, ...] = ()
    """It calls backward on what these frames return."""
    loads_out_of_sight: bool = False
    """It loads in native threads or in processes that are not the job's. Only the wait shows."""
    settings: Mapping[Setting, str] = field(default_factory=dict)
    """Its own names for what advice may ask to change."""
