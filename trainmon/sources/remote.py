"""Merges the recordings of several collectors into one round a second, on our own clock."""

import math
import selectors
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from trainmon.errors import UserError
from trainmon.probes.budget import ALERT, GLANCE
from trainmon.probes.clock import now
from trainmon.schema.round import Node, Round
from trainmon.sources.connection import NodeConnection
from trainmon.sources.routes import Route
from trainmon.units import counted

_CONNECTING, _FOR_LATE_NODES, _LAST_TICK = 60.0, 5.0, 3.0
_FOR_LOST_NODES = 60.0
"""Once the job has ended on other nodes. The lost one may be why it did."""
_LOOK_AGAIN = 0.25
_MOST_REASONS = 4


class RemoteSource:
    """Connects at once, so that a prompt for a password comes before the screen does."""

    take_native = None

    def __init__(
        self,
        routes: Sequence[Route],
        duration: float = math.inf,
        named: bool = False,
        goes_on: Callable[[], bool] = lambda: True,
    ) -> None:
        self.finished = False
        """The round that was just yielded is the last."""
        self._duration, self._named, self._goes_on = duration, named, goes_on
        self._stop = threading.Event()
        self._selector = selectors.DefaultSelector()
        self._repeats = _Repeats()
        self._links = [NodeConnection(r, self._selector, duration) for r in _named_apart(routes)]
        try:
            first = self._await_the_first()
        except BaseException:
            self._close()
            raise
        assert first.latest
        self._job = first.latest.job
        self.name = f"PID {self._job.pid} on {first.route.name}"
        if len(routes) > 1:
            self.name = counted(len(routes), "node")

    @property
    def said(self) -> str:
        """What the routes' commands have written to standard error. It may hold secrets."""
        return "\n".join(link.said for link in self._links)

    def refresh(self) -> None:
        """A collector takes no requests."""

    def stop(self) -> None:
        self._stop.set()

    def __iter__(self) -> Iterator[Round]:
        began = due = now()
        # Each collector ends by itself once it has watched for the whole duration.
        end = began + self._duration + _FOR_LATE_NODES
        try:
            while not (self._must_stop() or self._all_done() or now() >= end):
                yield self._round()
                self._tend()
                stage = GLANCE if due - began < _FOR_LATE_NODES else ALERT
                due = max(due + stage.tick_seconds, now() + _LOOK_AGAIN)
                self._listen(due, self._must_stop)
            for link in self._links:
                link.ask_to_end()
            self._listen(now() + _LAST_TICK)
            time.sleep(0.001)  # No two rounds may have the same time.
            self.finished = True
            yield self._round()
        finally:
            self._close()

    def _must_stop(self) -> bool:
        return self._stop.is_set() or not self._goes_on()

    def _await_the_first(self) -> NodeConnection:
        def enough() -> bool:
            return any(link.latest for link in self._links) or self._must_stop()

        def all_wait() -> bool:
            return all(link.is_idle for link in self._links)

        while all_wait() and not enough():
            self._listen(now() + ALERT.tick_seconds, enough)
            self._keep_waiting()
        prompts = any(link.route.may_prompt for link in self._links)
        deadline = math.inf if prompts else now() + _CONNECTING
        while now() < deadline and not (enough() or self._all_done()):
            self._listen(min(deadline, now() + ALERT.tick_seconds), enough)
            self._keep_waiting()
        for link in self._links:
            if link.is_idle:
                link.expect_readings()
        if first := next((link for link in self._links if link.latest), None):
            return first
        names: dict[str, list[str]] = {}
        for link in self._links:
            names.setdefault(link.failure or "It does not answer.", []).append(link.route.name)
        reasons = [f"{', '.join(each[:_MOST_REASONS])}: {why}" for why, each in names.items()]
        raise UserError(" ".join(reasons[:_MOST_REASONS]))

    def _keep_waiting(self) -> None:
        for link in self._links:
            if link.latest is None:
                link.tend()

    def _all_done(self) -> bool:
        waiting = [link for link in self._links if not link.done]
        ended = any(link.job_ended for link in self._links)
        return all(ended and (link.is_idle or link.lost_for > _FOR_LOST_NODES) for link in waiting)

    def _tend(self) -> None:
        # We may have been suspended, and then a link is not silent but unread.
        for key, _ in self._selector.select(0):
            key.data()
        for link in self._links:
            link.tend()

    def _listen(self, until: float, enough: Callable[[], bool] = lambda: False) -> None:
        while (left := until - now()) > 0 and not (enough() or self._all_done()):
            for key, _ in self._selector.select(min(left, _LOOK_AGAIN)):
                key.data()

    def _round(self) -> Round:
        known = [
            link
            for link in self._links
            if link.job_ended or (link.latest and not (link.failure or link.lost_for))
        ]
        ended = self._all_done() and bool(known) and all(link.job_ended for link in known)
        exits = [link.latest.exit for link in known if ended and link.latest and link.latest.exit]
        worst = max(exits, key=lambda each: bool(each.status), default=None)
        nodes = tuple(self._repeats.removed_from(link.take()) for link in self._links)
        return Round(now(), round(time.time(), 3), self._job, nodes, ended, worst, self._named)

    def _close(self) -> None:
        for link in self._links:
            link.ask_to_end()
        deadline = now() + 1.0
        for link in self._links:
            link.close(deadline)
        self._selector.close()


class _Repeats:
    """Two routes may lead to one machine, whose ranks each collector would find."""

    def __init__(self) -> None:
        self._owners: dict[tuple[str, int, float], str] = {}
        self._repeated: dict[str, dict[int, str]] = defaultdict(dict)

    def removed_from(self, node: Node) -> Node:
        repeated = self._repeated[node.name]
        for tick in node.ticks:
            if tick.trainer:
                process = tick.job.host, tick.job.pid, tick.trainer.started
                if (owner := self._owners.setdefault(process, node.name)) != node.name:
                    repeated[tick.job.pid] = owner
        notes = (f"It shows the same processes as {each}." for each in set(repeated.values()))
        own = tuple(tick for tick in node.ticks if tick.job.pid not in repeated)
        return replace(node, ticks=own, notes=(*node.notes, *notes))


def _named_apart(routes: Sequence[Route]) -> Iterator[Route]:
    seen: Counter[str] = Counter()
    for route in routes:
        seen[route.name] += 1
        yield (
            route._replace(name=f"{route.name} ({seen[route.name]})")
            if seen[route.name] > 1
            else route
        )
