"""Sums up any number of digests in bounded memory."""

import math
from collections import defaultdict
from dataclasses import dataclass

from msgspec.structs import replace

from trainmon.schema.digest import Digest
from trainmon.schema.pace import Steps
from trainmon.schema.report import Event, Finding, Kind, Phase, Point, Verdict
from trainmon.session.rate_log import RateLog
from trainmon.session.row_log import RowLog

DIGEST_EVERY = 30.0
_MOST_SPANS, _MOST_POINTS = 200, 600
FIRST_SAMPLES = 10.0


@dataclass
class VerdictSpan:
    """A time with one verdict."""

    since: float
    until: float
    latest: Digest
    lost: float = 0.0
    """Seconds that its leading finding cost."""


@dataclass
class Tally:
    """Of one kind of finding."""

    typical: Finding
    """The one whose cost is nearest to the mean."""
    time: float
    seconds: float = 0.0
    lost: float = 0.0
    removable: float = 1.0

    def add(self, finding: Finding, time: float, seconds: float) -> None:
        self.seconds += seconds
        self.lost += finding.cost * seconds
        mean = self.lost / self.seconds
        if abs(finding.cost - mean) <= abs(self.typical.cost - mean):
            self.typical, self.time = finding, time


def _is_first_sampling(stretch: VerdictSpan) -> bool:
    """The first verdict needs a few seconds of samples, and is about those seconds."""
    return stretch.latest.verdict == "unknown" and stretch.until - stretch.since < FIRST_SAMPLES


class VerdictLog:
    def __init__(self, since: float = -math.inf) -> None:
        self.stretches: list[VerdictSpan] = []
        self.omitted = 0
        """The briefest stretches, beyond what a report can list."""
        self.seconds = 0.0
        """Those in which the job was seen."""
        self.verdicts: dict[Verdict, float] = defaultdict(float)
        self.tallies: dict[Kind, Tally] = {}
        self.minor: dict[Kind, Tally] = {}
        """The same for the times in which a loss was too small to be a finding."""
        self.events: dict[Kind, Event] = {}
        """Each recurring pause, as timed from the most occurrences."""
        self.latest: Digest | None = None
        self.points: list[Point] = []
        self._since = since
        self._phases: dict[Phase, float] = defaultdict(float)
        self.rows = RowLog()
        self._rates = RateLog(DIGEST_EVERY / 2)
        self._point_seconds = DIGEST_EVERY / 2

    def add(self, digest: Digest) -> None:
        self.advance(digest.time)
        self.latest = digest

    def advance(self, time: float) -> None:
        """Books the time since the latest digest to it, unless the next one must have been lost."""
        if self.latest:
            since = max(self._since, self.latest.time)
            until = min(time, self.latest.time + 2 * DIGEST_EVERY)
            if until > since:
                self._book(self.latest, since, until)
                self._since = until

    @property
    def phases(self) -> dict[Phase, float] | None:
        total = sum(self._phases.values())
        return {phase: part / total for phase, part in self._phases.items()} if total else None

    @property
    def steps(self) -> Steps | None:
        return self._rates.mean(list(self.events.values()))

    @property
    def costs(self) -> dict[Kind, float]:
        """Each kind's share of the time in which the job was seen."""
        lost: dict[Kind, float] = defaultdict(float)
        for kind, tally in (*self.tallies.items(), *self.minor.items()):
            lost[kind] += tally.lost
        return {kind: seconds / self.seconds for kind, seconds in lost.items()}

    def tally_of(self, kind: Kind) -> Tally:
        """The times in which it lost the most."""
        both = (self.tallies.get(kind), self.minor.get(kind))
        return max(filter(None, both), key=lambda each: each.lost)

    def _book(self, digest: Digest, since: float, until: float) -> None:
        self._book_stretch(digest, since, until)
        self._book_point(digest)
        if not digest.saw_the_job:
            return
        seconds = until - since
        self.seconds += seconds
        self.verdicts[digest.verdict] += seconds
        self._book_losses(digest, seconds)
        if digest.verdict != "starting":  # A short report leaves the start-up out too.
            for phase, share in (digest.phases or {}).items():
                self._phases[phase] += share * seconds
            self._rates.add(digest, seconds)
            self.rows.add(digest.breakdown or (), seconds)

    def _book_losses(self, digest: Digest, seconds: float) -> None:
        events: dict[Kind, Event] = {each.kind: each for each in digest.events or ()}
        for tallies, findings in ((self.tallies, digest.findings), (self.minor, digest.minor)):
            for finding in findings or ():
                kind, lasted = finding.kind, seconds
                if kind in events and kind not in self.tallies and kind not in self.minor:
                    # A pause is known to recur only once it has, and had cost as much till then.
                    before = events[kind].count * events[kind].period_seconds
                    lasted = min(self.seconds, seconds + before)
                tally = tallies.setdefault(kind, Tally(finding, digest.time))
                tally.add(finding, digest.time, lasted)
                tally.removable = (digest.removable or {}).get(kind, 1.0)
        for kind, event in events.items():
            if event.count >= self.events.get(kind, event).count:
                self.events[kind] = event

    def _book_stretch(self, digest: Digest, since: float, until: float) -> None:
        last = self.stretches[-1] if self.stretches else None
        if last and len(self.stretches) == 1 and _is_first_sampling(last):
            since = last.since
        elif not (last and last.until == since and last.latest.verdict == digest.verdict):
            self.stretches.append(last := VerdictSpan(since, until, digest))
        last.until, last.latest = until, digest
        if digest.findings:
            last.lost += digest.findings[0].cost * (until - since)
        if len(self.stretches) > _MOST_SPANS:
            self.stretches.remove(
                min(self.stretches[:-1], key=lambda each: each.until - each.since)
            )
            self.omitted += 1

    def _book_point(self, digest: Digest) -> None:
        stall = next((each.kind for each in digest.findings if each.cost), None)
        point = digest.point and replace(
            digest.point, momentary_steps_per_second=None, phases=digest.phases, stall=stall
        )
        if point and (
            not self.points or point.seconds - self.points[-1].seconds >= self._point_seconds
        ):
            self.points.append(point)
        if len(self.points) > _MOST_POINTS:
            self.points = self.points[::2]
            self._point_seconds = (
                0.9 * (self.points[-1].seconds - self.points[0].seconds) / len(self.points)
            )
