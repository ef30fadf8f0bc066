"""Runs probes on threads of their own, so that one that hangs or fails holds up no other.

The threads are daemons: a call stuck in a driver or on a dead mount must not block our exit.
"""

import logging
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures import TimeoutError as StillRunning
from typing import Any, Generic, TypeVar

from trainmon.probes.clock import now
from trainmon.probes.masking.patterns import printable
from trainmon.schema.tick import Missing, ProbeName

T = TypeVar("T")
D = TypeVar("D")
_log = logging.getLogger(__name__)


class Unavailable(Exception):
    """A probe cannot read its source. The text tells the user why."""


class Denied(Unavailable):
    """For lack of permission, which will not pass by itself."""


def explain(what: str, error: Exception) -> str:
    if isinstance(error, Unavailable):
        return printable(str(error))
    return printable(f"Reading {what} failed: {type(error).__name__}: {error}")


def went_unanswered(missing: Missing) -> bool:
    """Whether its read still hung, and did not fail."""
    return "not answer" in missing.reason


class Guarded(Generic[T]):
    """A probe that is asked once a tick. A late answer is dropped, as its time would be wrong."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._calls: queue.SimpleQueue[tuple[Callable[[], T], Future[T]] | None]
        self._calls = queue.SimpleQueue()
        self._answer: Future[T] | None = None
        self._asked = 0.0
        self._overdue = False
        threading.Thread(target=self._serve, name=what, daemon=True).start()

    def ask(self, read: Callable[[], T]) -> None:
        self._overdue = self._answer is not None and not self._answer.done()
        if not self._overdue:
            self._answer, self._asked = Future(), now()
            self._calls.put((read, self._answer))

    def answer(self, deadline: float) -> T:
        """Raises Unavailable if the probe failed or is not done by `deadline`."""
        if self._answer is not None and not self._overdue:
            try:
                return self._answer.result(max(0.0, deadline - now()))
            except StillRunning:
                pass
            except Exception as error:
                raise Unavailable(explain(self._what, error)) from error
        _log.debug("Reading %s did not answer in time", self._what)
        raise Unavailable(f"Reading {self._what} has not answered for {now() - self._asked:.0f} s.")

    def close(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            read, answer = call
            try:
                answer.set_result(read())
            except Exception as error:
                _log.debug("Reading %s failed", self._what, exc_info=True)
                answer.set_exception(error)


class Guards:
    """Asks probes by name, and turns what they cannot read into entries for `missing`."""

    _DEADLINE = 0.7

    def __init__(self) -> None:
        self.missing: list[Missing] = []
        self._guards: dict[str, Guarded[Any]] = {}

    def ask(
        self, what: str, source: ProbeName, read: Callable[[], T], default: D
    ) -> Callable[[], T | D]:
        """Starts a probe. The returned function waits for its answer, until the deadline."""
        if what not in self._guards:
            self._guards[what] = Guarded(what)
        guard: Guarded[T] = self._guards[what]
        guard.ask(read)
        deadline = now() + self._DEADLINE

        def answer() -> T | D:
            try:
                return guard.answer(deadline)
            except Unavailable as problem:
                self.missing.append(Missing(source, str(problem)))
                return default

        return answer

    def close(self) -> None:
        for guard in self._guards.values():
            guard.close()


class Repeated:
    """A probe that runs again and again. `step` returns the seconds to rest before its next run."""

    _FIRST_RETRY = 0.5
    _LONGEST_RETRY = 16.0

    def __init__(self, what: str, step: Callable[[], float], stop: threading.Event) -> None:
        self.problem: str | None = None
        """Why the latest run failed."""
        self.denied = False
        self._what, self._step, self._stop = what, step, stop
        self._thread = threading.Thread(target=self._run, name=what, daemon=True)
        self._thread.start()

    def join(self, deadline: float) -> None:
        self._thread.join(max(0.0, deadline - now()))

    def _run(self) -> None:
        rest, retry = 0.0, self._FIRST_RETRY
        while not self._stop.wait(rest):
            try:
                rest, retry, self.problem = self._step(), self._FIRST_RETRY, None
                self.denied = False
            except Exception as error:
                if not self._stop.is_set():
                    _log.debug("Reading %s failed", self._what, exc_info=True)
                    self.denied = isinstance(error, Denied)
                    self.problem = explain(self._what, error)
                rest, retry = retry, min(2 * retry, self._LONGEST_RETRY)


def drain(items: "queue.SimpleQueue[T]") -> tuple[T, ...]:
    """All that a repeated probe has put aside so far. For a single consumer."""
    return tuple(items.get() for _ in range(items.qsize()))
