"""The mean rates of a run of any length, and how sure the step rate is."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from trainmon.analysis.spread import MOST_PARTS, margin_of_mean
from trainmon.schema.digest import Digest
from trainmon.schema.pace import Steps
from trainmon.schema.report import HANGS, Event, Phase
from trainmon.units import rounded

_UNITS = (
    "samples_per_second",
    "tokens_per_second",
    "updates_per_second",
    "environment_steps_per_second",
)
_PAUSES: tuple[Phase, ...] = ("validation", "checkpoint")


@dataclass
class _Part:
    steps: float = 0.0
    seconds: float = 0.0
    paused: Counter[str] = field(default_factory=Counter)
    """In milliseconds, by phase."""

    def __add__(self, other: "_Part") -> "_Part":
        paused = self.paused + other.paused
        return _Part(self.steps + other.steps, self.seconds + other.seconds, paused)

    def seconds_without(self, pauses: Sequence[Event]) -> float:
        return self.seconds - sum(self.paused[each.kind] for each in pauses) / 1000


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
        paused: dict[str, int] = {p: round(1000 * seconds * phases.get(p, 0.0)) for p in _PAUSES}
        self._book(_Part(rate * seconds, seconds, Counter(paused)))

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
            margin=rounded(self._margin(whole, [e for e in events if e.kind in _PAUSES])),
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
        return math.hypot(margin * stepping, cut * whole.steps / whole.seconds)
