"""What a recording keeps of the live view's conclusions, and what its reader could not read."""

from msgspec import Struct

from trainmon.schema.pace import Steps
from trainmon.schema.report import Event, Finding, Kind, Phase, Point, Row, Verdict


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
    blind: bool | None = None
    """There is no verdict because readings are lacking. Releases up to 0.3.0 did not say."""
    removable: dict[Kind, float] | None = None
    """Of each cost that its remedy removes only in part, that part."""
    breakdown: list[Row] | None = None

    @property
    def saw_the_job(self) -> bool:
        """Only such time can count as time with or without a loss."""
        return self.summary != "No rank is reporting." if self.blind is None else not self.blind


class Gap(Struct, frozen=True):
    """Ticks between these two times are lost to damage."""

    since: float
    until: float
