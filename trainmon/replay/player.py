"""A cursor over a recording. It serves `replay`, and looking back in `attach`."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from trainmon.recording.reader import Recording
from trainmon.replay.whole import gap_note
from trainmon.schema.digest import Digest, Gap
from trainmon.schema.playback import Move, Playback
from trainmon.schema.redaction import without_source
from trainmon.schema.report import Report
from trainmon.schema.round import TickOrRound
from trainmon.session.watch import LIVE_WINDOW, Watch
from trainmon.sources.earlier import filtered_report, masking_of

_JUMPS: dict[Move, float] = {
    "back": -10,
    "forward": 10,
    "far_back": -300,
    "far_forward": 300,
    "start": -math.inf,
    "end": math.inf,
}
_SLOWEST, _FASTEST = 0.25, 64.0
_RUN_UP, _QUICKLY = 4 * LIVE_WINDOW, 5.0
_JUST_PASSED = 3.0


class Player:
    def __init__(
        self, recording: Recording, code_root: str | None, no_source: bool = False
    ) -> None:
        self._no_source = no_source
        self.recording = recording
        self.paused, self.speed = False, 1.0
        self.notice: str | None = None
        self.label: str | None = None
        self._code_root = code_root or recording.header.code_root
        self._first, self._last = recording.bounds()
        self._clock = self._position = -math.inf
        self._start_at(self._first)

    @property
    def at_end(self) -> bool:
        return self._peek() is None

    @property
    def finished(self) -> bool:
        """At the end of a recording that will not grow."""
        return self.at_end and self._scanner.finished

    def playback(self) -> Playback:
        began = self.recording.header.began
        length = max(self._last, self._position) - began
        return Playback(
            "paused" if self.paused else "end" if self.at_end else "playing",
            self._position - began,
            length,
            self.speed,
            self.notice,
            self.label,
        )

    def report(self) -> Report:
        report = filtered_report(self._watch.report(), masking_of(self.recording.header.writer))
        report = without_source(report) if self._no_source else report
        if gap := self._scanner.open_gap or self._gap:
            note = gap_note(gap, self.recording.header.began)
            return replace(report, notes=[*report.notes, note])
        return report

    def play(self, seconds: float) -> None:
        """Lets that much real time pass."""
        if self.paused or (upcoming := self._peek()) is None:
            return
        # A gap in the recording is not waited out.
        self._clock = max(self._clock + seconds * self.speed, upcoming.time - _QUICKLY)
        self._advance(self._clock, _QUICKLY if self.speed > 4 else 0.0)

    def step(self) -> bool:
        """One tick on, if there is one."""
        upcoming = self._peek()
        return upcoming is not None and self._advance(upcoming.time, 0.0)

    def move(self, move: Move) -> None:
        self.notice = None
        if move == "pause":
            self.paused = not self.paused
        elif move in ("faster", "slower"):
            self.speed = min(_FASTEST, max(_SLOWEST, self.speed * (2 if move == "faster" else 0.5)))
        elif move in _JUMPS:
            self.seek(self._position + _JUMPS[move])
        elif (stall := self._stall(later=move == "next_stall")) is None:
            self.notice = f"no {'later' if move == 'next_stall' else 'earlier'} stall"
        else:
            self.seek(stall)
            self.paused = True

    def seek(self, time: float) -> None:
        self._first, self._last = self.recording.bounds()
        time = min(self._last, max(self._first, time))
        if not 0 <= time - self._position <= _RUN_UP:
            self._start_at(time - _RUN_UP)
        # The first minutes are few enough to judge tick by tick, as they were when watched.
        self._advance(time, 0.0 if time - self._first <= LIVE_WINDOW else _QUICKLY)
        self._clock = time

    def _start_at(self, time: float) -> None:
        self._watch = Watch(LIVE_WINDOW, self._code_root, self.recording.header.began)
        self._scanner = self.recording.scan(time, ticks=True)
        self._upcoming: TickOrRound | None = None
        self._gap: Gap | None = None
        while (tick := self._peek()) and tick.time < time:
            self._upcoming = None
        if not self.step():
            raise LookupError
        self._clock = self._position

    def _peek(self) -> TickOrRound | None:
        while self._upcoming is None and (entry := next(iter(self._scanner), None)):
            if isinstance(entry, TickOrRound):
                self._upcoming = entry
            elif isinstance(entry, Gap):
                self._gap = entry
        return self._upcoming

    def _advance(self, time: float, every: float) -> bool:
        before = self._position
        while (tick := self._peek()) and tick.time <= time:
            self._upcoming, self._position = None, tick.time
            following = self._peek()
            self._watch.add(tick, every if following and following.time <= time else 0.0)
        return self._position != before

    def _stall(self, later: bool) -> float | None:
        if later:
            ahead = self._stall_starts(self._position - 2 * LIVE_WINDOW)
            return next((time for time in ahead if time > self._position), None)
        found = None
        for time in self._stall_starts(-math.inf):
            if time >= self._position - _JUST_PASSED:
                break
            found = time
        return found

    def _stall_starts(self, since: float) -> Iterator[float]:
        verdict = None
        for entry in self.recording.scan(since, ticks=False):
            if isinstance(entry, Digest):
                if entry.findings and entry.verdict != verdict:
                    yield entry.time
                verdict = entry.verdict
