"""What the screen shows. Other threads make it, as a stalled terminal freezes the screen."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator

from trainmon.replay.player import Player
from trainmon.schema.playback import Move, Playback
from trainmon.schema.report import Report

_log = logging.getLogger(__name__)
_FRAME = 0.25
_BACK_IN_TIME: tuple[Move, ...] = ("pause", "back", "far_back", "start", "previous_stall")
_LAST_TICK_PATIENCE = 5.0


class Feed:
    """With `live` reports, the player is opened only when the user looks back."""

    def __init__(
        self,
        open_player: Callable[[], Player],
        live: Iterator[Report] | None = None,
        take_native: Callable[[], None] | None = None,
        refresh: Callable[[], None] = lambda: None,
    ) -> None:
        self.live: Report | None = None
        self.failure: Exception | None = None
        self.listener: Callable[[], object] = lambda: None
        self.take_native, self.refresh = take_native, refresh
        self._open_player, self._is_live = open_player, live is not None
        self._is_closed = False
        self._played: tuple[Report, Playback] | None = None
        self._moves: queue.SimpleQueue[Move | None] = queue.SimpleQueue()
        self._sampler = self._start(lambda: self._sample(live or iter(())))
        self._start(self._play)

    def shown(self) -> tuple[Report | None, Playback | None]:
        return self._played or (self.live, None)

    def move(self, move: Move) -> None:
        self._moves.put(move)

    def close(self) -> None:
        """Ends the thread that plays, for a process that goes on to something else."""
        self._is_closed = True
        self._moves.put(None)

    def await_last_tick(self) -> None:
        self._sampler.join(_LAST_TICK_PATIENCE)

    def _start(self, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                work()
            except Exception as error:
                _log.debug("Making the screen's reports failed", exc_info=True)
                self.failure = error
                self.listener()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _sample(self, reports: Iterator[Report]) -> None:
        for self.live in reports:
            self.listener()

    def _play(self) -> None:
        if not self._is_live:
            self._drive(self._open_player(), None)
        while not self._is_closed:
            if (move := self._moves.get()) and move in _BACK_IN_TIME and (shown := self.live):
                player = self._open_player()
                player.move("end")
                player.move(move)
                self._drive(player, shown if move == "pause" else None)
                self._played = None
                self.listener()

    def _drive(self, player: Player, report: Report | None) -> None:
        """Until it has caught up with the live view, if there is one."""
        while not (self._is_live and player.at_end and not player.paused):
            report = report or player.report()
            if (showing := (report, player.playback())) != self._played:
                self._played = showing
                self.listener()
            began = time.monotonic()
            position = player.playback().position
            try:
                move = self._moves.get(timeout=_FRAME)
            except queue.Empty:
                player.play(time.monotonic() - began)
            else:
                if move is None or (move == "end" and self._is_live):
                    return
                player.move(move)
            if player.playback().position != position:
                report = None
