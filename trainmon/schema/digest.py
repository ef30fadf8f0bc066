"""What a recording keeps of the live view's conclusions, and what its reader could not read."""

from msgspec import Struct

from trainmon.schema.pace import Steps
from trainmon.schema.report import Event, Finding, Phase, Point, Verdict


class Digest(Struct, frozen=True):
    """The live report at one tick. It stands until the next digest."""

    time: float
    verdict: Verdict
    summary: str
    findings: list[Finding]
    steps: Steps | None
    phases: dict[Phase, float] | None
    point: Point | None
    events: list[Event] | None = None
    minor: list[Finding] | None = None
    """Losses too small to be findings. Release 0.2.0 kept neither these nor the events."""


class Gap(Struct, frozen=True):
    """Ticks between these two times are lost to damage."""

    since: float
    until: float
