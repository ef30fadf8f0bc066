"""What changed between two runs. Its JSON form is a public contract."""

from typing import NamedTuple

from msgspec import Struct, field

from trainmon.schema.pace import Steps
from trainmon.schema.report import Finding, Location, Phase, Verdict


class Rate(NamedTuple):
    value: float
    margin: float | None


def in_steps(steps: Steps | None) -> Rate | None:
    return Rate(steps.per_second, steps.margin) if steps else None


def in_samples(steps: Steps | None) -> Rate | None:
    if steps is None or steps.samples_per_second is None:
        return None
    a_step = steps.samples_per_second / steps.per_second if steps.per_second else 0.0
    return Rate(steps.samples_per_second, steps.margin and steps.margin * a_step)


class Side(Struct, frozen=True):
    file: str
    verdict: Verdict
    steps: Steps | None
    seconds: float


class Change(Struct, frozen=True):
    """In a rate, and as after over before. The bounds are those of a 95% interval."""

    difference: float
    margin: float | None
    ratio: float
    low: float | None
    high: float | None


class PhaseChange(Struct, frozen=True):
    phase: Phase
    before_ms: float | None
    after_ms: float | None


class RowChange(Struct, frozen=True, kw_only=True):
    """A row of the breakdown in both runs. Its time is None in a run that has no such row."""

    phase: Phase | None
    before_location: Location | None
    after_location: Location | None
    before_ms: float | None
    after_ms: float | None


class PartChange(Struct, frozen=True):
    """Milliseconds a sample for a stage, and a step for a module. None where it was not seen."""

    name: str
    before_ms: float | None
    after_ms: float | None


class SettingChange(Struct, frozen=True):
    name: str
    before: bool | int | str | None
    after: bool | int | str | None


class Comparison(Struct, frozen=True, kw_only=True):
    schema: int = 1
    summary: str
    before: Side
    after: Side
    change: Change | None
    """In steps."""
    change_in_samples: Change | None = None
    phases: list[PhaseChange]
    breakdown: list[RowChange] | None = None
    """The largest change first. None unless both runs have a breakdown and a rate."""
    stages: list[PartChange] = field(default_factory=list)
    modules: list[PartChange] = field(default_factory=list)
    settings: list[SettingChange] = field(default_factory=list)
    """Like `stages` and `modules`, only those that changed."""
    gone: list[Finding]
    new: list[Finding]
    kept: list[Finding]
    notes: list[str]
