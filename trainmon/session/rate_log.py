"""The mean rates of a run of any length, and how sure the step rate is."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from trainmon.analysis.spread import MOST_PARTS, if_telling, margin_of_mean
from trainmon.schema.digest import Digest
from trainmon.schema.pace import Steps
from trainmon.schema.report import HANGS, Event, Kind, Phase

_UNITS = (
    "samples_per_second",
    "tokens_per_second",
    "updates_per_second",
    "environment_steps_per_second",
)
# The phases that each kind of pause is spent in. A wait at an epoch's start is not among them,
# since a digest does not tell it from the waits for other batches.
_PAUSES: dict[Kind, tuple[Phase, ...]] = {
    "validation": ("validation",),
    "checkpoint": ("checkpoint",),
    "logging": ("logging",),
    "recompile": ("compile",),
    "slow_rollout": ("rollout", "generation"),
    "gc": ("other",),
    "costly_code": ("other",),
    "host_bound": ("other",),
}


@dataclass
class _Part:
    steps: float = 0.0
    seconds: float = 0.0
    by_phase: Counter[str] = field(default_factory=Counter)
    """In milliseconds."""

    def __add__(self, other: "_Part") -> "_Part":
        by_phase = self.by_phase + other.by_phase
        return _Part(self.steps + other.steps, self.seconds + other.seconds, by_phase)

    def seconds_without(self, pauses: Sequence[Event]) -> float:
        phases = {phase for each in pauses for phase in _PAUSES[each.kind]}
        return self.seconds - sum(self.by_phase[phase] for phase in phases) / 1000


class RateLog:
    def __init__(self, part_seconds: float) -> None:
        self._part_seconds = part_seconds
        self._parts: list[_Part] = []
        self._latest: Steps | None = None
        self._accumulation: int | None = None
        self._work: dict[str, tuple[float, float]] = {}
        """By unit: how much was done in the times in which it was known, and in how many steps."""

    def add(self, digest: Digest, seconds: float) -> None:
        # The mean that a hung job shows is from before it hung.
        stands, steps = digest.verdict in HANGS, digest.steps
        if steps is None and not stands:
            return
        rate = steps.per_second if steps and not stands else 0.0
        self._latest = steps if rate else self._latest or steps
        self._accumulation = (steps and steps.accumulation) or self._accumulation
        for unit in _UNITS if rate else ():
            if (own := getattr(steps, unit)) is not None:
                done, taken = self._work.get(unit, (0.0, 0.0))
                self._work[unit] = done + own * seconds, taken + rate * seconds
        phases = digest.phases or {}
        by_phase: dict[str, int] = {p: round(1000 * seconds * part) for p, part in phases.items()}
        self._book(_Part(rate * seconds, seconds, Counter(by_phase)))

    def mean(self, events: Sequence[Event]) -> Steps | None:
        """`events` are the pauses that are known to recur."""
        if self._latest is None:
            return None
        whole = sum(self._parts, _Part())
        rate = whole.steps / whole.seconds
        known = {unit: round(rate * done / taken, 3) for unit, (done, taken) in self._work.items()}
        return replace(
            self._latest,
            per_second=round(rate, 3),
            margin=self._margin(whole, [e for e in events if e.kind in _PAUSES]),
            accumulation=self._accumulation,
            **dict.fromkeys(_UNITS) | known,
        )

    def _book(self, part: _Part) -> None:
        if not self._parts or self._parts[-1].seconds >= self._part_seconds:
            self._parts.append(_Part())
        self._parts[-1] += part
        if len(self._parts) > MOST_PARTS:
            starts = range(0, len(self._parts), 2)
            self._parts = [sum(self._parts[at : at + 2], _Part()) for at in starts]
            self._part_seconds = statistics.median(each.seconds for each in self._parts)

    def _margin(self, whole: _Part, pauses: Sequence[Event]) -> float | None:
        """A pause that recurs is no noise. In doubt is only the one that the run's end cuts."""
        spans = ((each.steps, each.seconds_without(pauses)) for each in self._parts)
        rates = [steps / seconds for steps, seconds in spans if seconds >= self._part_seconds / 2]
        if (margin := margin_of_mean(rates)) is None:
            return self._margin(whole, ()) if pauses else None
        cut = sum(each.length_seconds for each in pauses) / 2 / whole.seconds
        stepping = whole.seconds_without(pauses) / whole.seconds
        rate = whole.steps / whole.seconds
        return if_telling(math.hypot(margin * stepping, cut * rate), rate)
