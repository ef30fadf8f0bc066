"""Watches ticks as they come, and records them with what was concluded."""

import logging
import math
from collections.abc import Sequence

from msgspec.structs import replace

from trainmon.recording.writer import Writer
from trainmon.rules.support import WORTH_ADDING
from trainmon.schema.digest import Digest
from trainmon.schema.report import Report
from trainmon.schema.round import TickOrRound, ticks_in
from trainmon.session.verdict_log import DIGEST_EVERY, FIRST_SAMPLES, VerdictLog
from trainmon.session.watch import LIVE_WINDOW, Watch

_log = logging.getLogger(__name__)
_AT_FIRST = 12.0
_EVERY_AT_FIRST, _EVERY_WITH_SAMPLES, _EVERY_WITHOUT_STACKS, _EVERY = 1.4, 3.5, 8.5, 20.0
"""Without a screen, a verdict is worth its cost when new samples have come."""


def _between_verdicts(reading: TickOrRound) -> float:
    first = next(ticks_in(reading), None)
    if first is None or any(each.source == "stacks" for each in first.missing):
        return _EVERY_WITHOUT_STACKS
    has_samples = any(track.pid == first.job.pid for track in first.tracks)
    return _EVERY_WITH_SAMPLES if has_samples else _EVERY


def _is_blind(report: Report) -> bool:
    """A node is not heard, or a window has only just begun."""
    unheard = any(node.state not in ("live", "ended") for node in report.nodes)
    return report.verdict == "unknown" and (unheard or report.window.seconds < FIRST_SAMPLES)


class Monitor:
    def __init__(self, writers: Sequence[Writer], code_root: str | None, every_tick: bool) -> None:
        self.log = VerdictLog()
        self.latest: Report | None = None
        self.time = -math.inf
        self.problem: str | None = None
        self._watch = Watch(LIVE_WINDOW, code_root)
        self._writers = writers
        self._every_tick = every_tick
        self._began = math.inf

    def add(self, tick: TickOrRound) -> Report | None:
        """The new report, if one was due."""
        self._began, self.time = min(self._began, tick.time), tick.time
        unseen = _between_verdicts(tick)
        if tick.time - self._began < _AT_FIRST and unseen < _EVERY:
            unseen = _EVERY_AT_FIRST
        report = digest = None
        try:
            if self._watch.add(tick, every=0.0 if self._every_tick else unseen):
                report = self.latest = self._watch.report()
                digest = self._digest(report, tick)
        except Exception as error:
            _log.debug("Judging the job failed", exc_info=True)
            if self._every_tick:
                raise
            # A fault in one rule must not cost a night's readings.
            self.problem = f"Judging the job failed ({error!r}). Recording goes on."
        for writer in self._writers:
            writer.add(tick, digest)
        return report

    def finish(self) -> None:
        self.log.advance(self.time)
        for writer in self._writers:
            writer.finish()

    def _digest(self, report: Report, tick: TickOrRound) -> Digest | None:
        before, blind = self.log.latest, _is_blind(report)
        same = before and (before.verdict, before.blind) == (report.verdict, blind)
        if before and same and not tick.ended and tick.time - before.time < DIGEST_EVERY:
            return None
        point = report.history[-1] if report.history else None
        parts = report.verdict, report.summary, report.findings, report.steps, report.phases
        found, losses = {each.kind for each in report.findings}, self._watch.losses
        small = (e for e in losses if e.kind not in found and e.cost >= max(WORTH_ADDING, e.margin))
        # The excerpts of source would double a recording's size.
        minor = [replace(each.finding, source=None) for each in small]
        removable = {each.kind: each.removable for each in losses if each.removable < 1}
        more = report.events, minor, blind, removable, report.breakdown
        self.log.add(digest := Digest(tick.time, *parts, point, *more))
        return digest
