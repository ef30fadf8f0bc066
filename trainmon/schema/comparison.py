"""What changed between two runs. Its JSON form is a public contract."""

from msgspec import Struct

from trainmon.schema.pace import Steps
from trainmon.schema.report import Finding, Phase, Verdict


class Side(Struct, frozen=True):
    file: str
    verdict: Verdict
    steps: Steps | None
    seconds: float


class Change(Struct, frozen=True):
    """In steps a second, and as after over before. The bounds are those of a 95% interval."""

    difference: float
    margin: float | None
    ratio: float
    low: float | None
    high: float | None


class PhaseChange(Struct, frozen=True):
    phase: Phase
    before_ms: float | None
    after_ms: float | None


class Comparison(Struct, frozen=True, kw_only=True):
    schema: int = 1
    summary: str
    before: Side
    after: Side
    change: Change | None
    phases: list[PhaseChange]
    gone: list[Finding]
    new: list[Finding]
    kept: list[Finding]
    notes: list[str]
