"""Merges the tables of several collectors."""

import selectors
import threading
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from trainmon.errors import UserError
from trainmon.probes.clock import now
from trainmon.probes.guard import Repeated
from trainmon.schema.top import Top, TopRow, by_waste
from trainmon.session.outages import by_nodes
from trainmon.survey.destinations import SlurmJobs
from trainmon.survey.peer import Destination, Peer

_EVERY = 2.0  # Seconds.
_LOOK_AGAIN = 0.25  # Seconds. It is how soon `stop` takes effect.
_BETWEEN_SQUEUES = 60.0  # Seconds. Clusters ask their users to poll no more often.
_TO_LEAVE = 3.0  # Seconds. An srun that is ended would count as a failed step of the job.


class RemoteSurvey:
    """Connects at once, so that a prompt for a password comes before the screen does."""

    def __init__(self, destinations: Sequence[Destination], slurm: SlurmJobs | None) -> None:
        self._fixed, self._slurm = destinations, slurm
        self._stop, self._selector = threading.Event(), selectors.DefaultSelector()
        self._peers: list[Peer] = []
        self._asked_slurm, self.has_failed = now(), False
        if slurm:
            slurm.refresh()
        try:
            self._follow()
            self._await_prompts()
        except BaseException:
            self._close(self._peers)
            raise

    def look_again(self, pid: int) -> None:
        """A collector takes no requests."""

    def stop(self) -> None:
        self._stop.set()

    def __iter__(self) -> Iterator[Top]:
        squeue = Repeated("Slurm's jobs", self._ask_slurm, self._stop) if self._slurm else None
        try:
            while not self._stop.is_set():
                yield self._table(squeue.problem if squeue else None)
                self._listen(self._stop.is_set)
                self._follow()
                for peer in self._peers:
                    peer.tend()
        finally:
            self._stop.set()
            self._close(self._peers)

    def _await_prompts(self) -> None:
        for peer in (each for each in self._peers if each.destination.route.may_prompt):
            while peer.is_connecting:
                self._listen(lambda: not any(each.is_connecting for each in self._peers))
            if not peer.has_answered:
                raise UserError(f"{peer.destination.route.name}: {' '.join(peer.problems())}")

    def _ask_slurm(self) -> float:
        if self._slurm and now() - self._asked_slurm >= _BETWEEN_SQUEUES:
            self._asked_slurm = now()
            self._slurm.refresh()
        return _BETWEEN_SQUEUES

    def _follow(self) -> None:
        """Connects to the destinations that are new, and leaves those that are gone."""
        known = {id(peer.destination): peer for peer in self._peers}
        wanted = [*self._fixed, *(self._slurm.destinations if self._slurm else ())]
        self._peers = [known.get(id(each)) or Peer(each, self._selector) for each in wanted]
        self._close([peer for peer in known.values() if peer not in self._peers])

    def _listen(self, enough: Callable[[], bool]) -> None:
        """Reads at least once, since we may have been suspended, and a link is then only unread."""
        until = now() + _EVERY
        while now() < until and not enough():
            for key, _ in self._selector.select(_LOOK_AGAIN):
                key.data()
        for key, _ in self._selector.select(0):
            key.data()

    def _table(self, squeue_problem: str | None) -> Top:
        jobs: dict[tuple[str, int, str], TopRow] = {}
        notes = []
        for peer in self._peers:
            name, slurm_job = peer.destination.route.name, peer.destination.slurm_job
            # Two names may lead to one machine.
            for row in peer.jobs():
                jobs.setdefault((row.host, row.pid, row.command), replace(row, host=name))
            place = f"{name} (job {slurm_job})" if slurm_job else name
            notes += [(place, problem) for problem in peer.problems()]
        problems = by_nodes(notes) + (self._slurm.problems if self._slurm else [])
        problems += [squeue_problem] if squeue_problem else []
        self.has_failed = bool(self._slurm and self._slurm.problems)
        self.has_failed |= any(peer.has_failed for peer in self._peers)
        complete = not any(peer.is_awaited for peer in self._peers)
        return Top(jobs=by_waste(list(jobs.values())), problems=problems, complete=complete)

    def _close(self, peers: Sequence[Peer]) -> None:
        for peer in peers:
            peer.ask_to_end()
        deadline = now() + _TO_LEAVE
        for peer in peers:
            peer.close(deadline)
