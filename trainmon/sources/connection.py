"""One node's collector for the whole watch, over as many links as that takes."""

import math
import selectors
import time
from collections import deque

from trainmon import __version__
from trainmon.probes.clock import now
from trainmon.recording.format import Header
from trainmon.recording.stream import Stream
from trainmon.schema.round import Node, NodeState, Outage, Round, TickOrRound, ticks_in
from trainmon.schema.tick import Tick
from trainmon.sources import failures
from trainmon.sources.earlier import Masking, filtered_reading, masking_of
from trainmon.sources.link import Link
from trainmon.sources.routes import Route, Sighting

_SILENT_AFTER, _CUT_AFTER, _CONNECTING = 7.0, 30.0, 60.0
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0
_ENDED_WITH_THE_LINK = 10.0
"""A job that is found gone this soon took its collector with it, and nothing was missed."""
_NEARLY = 0.5
_OUTAGES_KEPT = 5


class NodeConnection:
    def __init__(self, route: Route, selector: selectors.BaseSelector, duration: float) -> None:
        self.route = route
        self.latest: TickOrRound | None = None
        self.failure: str | None = None
        """Why it has been given up."""
        self._selector, self._duration = selector, duration
        self._attempt = 0
        self._header: Header | None = None
        self._ticks: list[Tick] = []
        self._offsets: deque[float] = deque(maxlen=30)
        self._first_time = self._deadline = self._ahead = math.inf
        self._heard, self._heard_at = now(), time.time()
        self._asked_to_end = self._complete = self._gone = self._damaged = False
        self._loss: str | None = None
        self._pause, self._connected, self._next_try = _FIRST_PAUSE, now(), math.inf
        self._outages: list[Outage] = []
        self._reconnections = 0
        self._said_before = ""
        self._open(route)

    @property
    def done(self) -> bool:
        no_more_tries = self._link.over and self._next_try == math.inf
        return self._complete or self.failure is not None or no_more_tries

    @property
    def job_ended(self) -> bool:
        return self._gone or bool(self.latest and self.latest.ended)

    @property
    def lost_for(self) -> float:
        return now() - self._heard if self._loss else 0.0

    @property
    def is_idle(self) -> bool:
        """Its collector still waits for a trainer."""
        return self.route.waits and self.latest is None and not self.done

    @property
    def said(self) -> str:
        """On standard error, by the last link that delivered and by the present one."""
        return self._said_before + self._link.said

    def expect_readings(self) -> None:
        """The job has begun to train, so its silence counts from now."""
        self._link.heard = now()

    def take(self) -> Node:
        ticks, self._ticks = tuple(self._ticks), []
        state, problem = self._state()
        version = self._header.writer if self._header else None
        notes = [f"It runs trainmon {version}, and this is {__version__}."] * (
            version not in (None, __version__)
        )
        if self._masking == "0.2":
            notes.append("Its source text is left out, since that version may send secrets.")
        if self._damaged or self._link.stream.damaged:
            notes.append("Some of its readings could not be decoded, and were skipped.")
        if self._link.delivered and self._link.stream.preamble.strip():
            notes.append("It printed a login banner, which was skipped.")
        unheard = self.latest is not None and state in ("silent", "failed")
        return Node(
            self.route.name,
            ticks,
            state,
            problem,
            version,
            round(max(self._offsets), 1) if self._offsets else None,
            tuple(notes),
            outages=tuple(self._outages),
            reconnections=self._reconnections,
            unheard_since=round(self._heard_at, 1) if unheard else None,
            job_gone=self._gone,
        )

    def tend(self) -> None:
        """Once a round, after all that has arrived was read."""
        link = self._link
        link.keep_alive()
        if self.done or self._asked_to_end or self.latest is None or not self.route.resume:
            return
        if not link.over:
            # A dead network may take hours to close a connection.
            patience = _CUT_AFTER if link.delivered else _CONNECTING
            if self.route.may_be_cut and now() - link.heard > patience:
                link.cut()
        elif now() >= self._deadline:
            self._next_try = math.inf
        elif now() >= self._next_try:
            link.close(now())
            self._said_before = link.said if link.delivered else self._said_before
            left = self._deadline - now() if self._deadline < math.inf else None
            self._open(self.route.resume(_sighting(self.latest), left))

    def ask_to_end(self) -> None:
        self._asked_to_end, self._next_try = True, math.inf
        self._link.ask_to_end()

    def close(self, deadline: float) -> None:
        self._link.close(deadline)

    @property
    def _masking(self) -> Masking:
        return masking_of(self._header.writer) if self._header else "today"

    def _state(self) -> tuple[NodeState, str | None]:
        if self.failure:
            return "failed", self.failure
        if self._complete:
            return "ended", None
        if self._loss:
            over = self.done or self._asked_to_end
            return ("failed", self._loss) if over else ("silent", f"{self._loss} Reconnecting.")
        if now() - self._link.heard < _SILENT_AFTER:
            return "live" if self.latest else "connecting", None
        if self.latest:
            return "silent", "It has stopped answering, so its ranks are not judged."
        if self.route.waits:
            return "connecting", "It has not reported any process that has loaded torch."
        return "connecting", "It has not answered yet."

    def _open(self, route: Route) -> None:
        self._link: Link[Stream] = Link(self._selector, Stream(), self._take, self._link_ended)
        self._next_try = math.inf
        self._link.start(route, route.attempts[self._attempt])

    def _take(self, sent: TickOrRound) -> None:
        if self.latest is None:
            self._first_time, self._deadline = sent.time, now() + self._duration
        elif self._loss:
            outages = [*self._outages, Outage(round(self._heard_at, 1), round(time.time(), 1))]
            longest = sorted(outages, key=lambda each: each.since - each.until)[:_OUTAGES_KEPT]
            self._outages = [each for each in outages if each in longest]
            self._loss, self._connected = None, now()
            self._reconnections += 1
        self._header = self._link.stream.header
        self.latest = filtered_reading(sent, self._masking)
        self._ticks += ticks_in(self.latest)
        self._offsets.append(sent.wall_time - time.time())
        # It may have waited in a pipe while we were suspended.
        self._ahead = min(self._ahead, now() - sent.time)
        self._heard = sent.time + self._ahead
        self._heard_at = time.time() - (now() - self._heard)

    def _link_ended(self) -> None:
        link = self._link
        self._damaged |= link.stream.damaged
        if self.latest is None:
            self._never_answered()
            return
        for_the_duration = self.latest.time - self._first_time >= self._duration - _NEARLY
        if self.latest.ended or for_the_duration or (self._asked_to_end and link.stream.finished):
            self._complete = True
        elif link.delivered and link.fault:
            self.failure = link.fault
        elif not link.delivered and failures.job_is_gone(link.said):
            self._gone, self._complete = True, self.lost_for < _ENDED_WITH_THE_LINK
            if not self._complete:
                self.failure = "The job ended while the connection was down."
        elif failures.cannot_resume(link.said):
            self.failure = f"{self._loss} The trainmon there is too old to resume: upgrade it."
        else:
            self._lose((link.fault or "").rstrip(".") or failures.reason_in(link.said, self.route))

    def _lose(self, reason: str) -> None:
        # A link that keeps dropping is tried no more often than one that stays down.
        if self._link.delivered and self._heard - self._connected > _LONGEST_PAUSE:
            self._pause = _FIRST_PAUSE
        self._loss = f"The connection was lost{f': {reason}' if reason else ''}."
        if self.route.resume and not self._asked_to_end:
            self._next_try = now() + self._pause
            self._pause = min(_LONGEST_PAUSE, 2 * self._pause)

    def _never_answered(self) -> None:
        link = self._link
        if link.fault:
            self.failure = link.fault
        elif not failures.lacks_trainmon(link.said):
            nothing = f"Its command ended with status {link.status}, and sent nothing"
            self.failure = f"{failures.reason_in(link.said, self.route) or nothing}."
        elif self.route.attempts[self._attempt + 1 :]:
            self._attempt += 1
            self._open(self.route)
        else:
            self.failure = "trainmon is not installed there, or is not on its PATH."


def _sighting(latest: TickOrRound) -> Sighting:
    launchers = latest.launchers if isinstance(latest, Round) else ()
    pids = latest.job.pid, *launchers, *(tick.job.pid for tick in ticks_in(latest))
    return Sighting(pids, latest.wall_time)
