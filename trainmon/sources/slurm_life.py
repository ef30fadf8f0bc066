"""Follows a Slurm job from the queue to its end, through every requeue and every trainer."""

import math
import threading
import time
from collections.abc import Callable, Generator, Iterator

from msgspec.structs import replace

from trainmon.errors import UserError
from trainmon.probes.clock import now
from trainmon.probes.linux.slurm_messages import slurm_state_in
from trainmon.schema.round import Node, Requeue, Round, SlurmLife
from trainmon.schema.tick import Exit
from trainmon.sources.followed import Followed, Standing
from trainmon.sources.remote import RemoteSource
from trainmon.sources.routes import Request
from trainmon.sources.slurm import steps_can_wait

_SOONEST, _LATEST = 1.0, 30.0  # Seconds between questions. A whole cluster shares the controller.
_FOR_ITS_OWN_STEP = 3.0  # Seconds after a job's start, so that its first step keeps the number 0.
_FOR_SLURMS_WORD = 5.0  # Seconds after its trainers, within which a job's end is taken for theirs.
_ENDED_WITH_THE_JOB = 15.0  # Seconds of a node's silence that the job's own end explains.
_AFTER_A_FAILURE = 60.0  # Seconds until the next try to join the job.
_MOST_STEPS = 2000  # Of ours in one allocation. By default, Slurm allows a job 40,000 in all.
_REQUEUES_KEPT = 5  # Each is a note in the report.
_GLANCE = 0.1  # Seconds. The next line of a batch script waits for us to see that srun has ended.
_MOMENT = 0.001  # Seconds. No two rounds may have the same time.


class SlurmSource:
    """Joins the job at once. If it `follows`, it waits for a trainer first, and says so to `tell`.

    Otherwise it ends with the trainers that run now.
    """

    take_native = None

    def __init__(
        self,
        job: Followed,
        request: Request,
        follows: bool,
        tell: Callable[[str], None] = lambda _: None,
        is_wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        self._job, self._request, self._is_wanted = job, request, is_wanted
        self._follows = follows and steps_can_wait()
        self._stop, self._deadline = threading.Event(), math.inf
        self._life, self._steps = SlurmLife(trainings=0), 0
        self._standing = job.standing()
        self._restarts = self._standing.restarts
        self._said = ""
        """By Slurm to our steps, during the latest training."""
        self._ended_together = False
        """Whether Slurm had ended or requeued the job when its latest trainers ended."""
        self._first = self._await_the_first(tell) if self._follows else self._join()
        self.name = job.name

    def refresh(self) -> None:
        """A collector takes no requests."""

    def stop(self) -> None:
        self._stop.set()

    def __iter__(self) -> Iterator[Round]:
        if self._follows:  # Otherwise each collector ends by itself, when its time is up.
            self._deadline = now() + (self._request.duration or math.inf)
        nodes: RemoteSource | None = self._first
        while nodes:
            last = yield from self._training(nodes)
            if not (last.ended or self._is_out()):
                yield last
                return
            self._await_slurms_word()
            yield (last := self._with_the_end(last))
            if not self._follows or self._standing.stage == "over":
                return
            nodes = yield from self._until_the_next(last)

    def _await_the_first(self, tell: Callable[[str], None]) -> RemoteSource:
        told = None
        for each in self._waiting():
            if isinstance(each, RemoteSource):
                return each
            if each.stage != "over" and (sentence := _waits_for(self._job.name, each)) != told:
                tell(told := sentence)
        state = f" as {self._standing.state}" if self._standing.state else ""
        raise UserError(f"{self._job.name} ended{state} before any trainer was seen in it.")

    def _waiting(self) -> Iterator[Standing | RemoteSource]:
        """Yields each answer of Slurm's, and at last the nodes if a trainer is found."""
        began = now()
        may_join = began + _FOR_SLURMS_WORD * bool(self._life.trainings)
        while True:
            standing = self._standing
            if standing.restarts != self._restarts:
                self._note_the_requeue()
            yield standing
            if standing.stage == "over" or not self._goes_on():
                return
            if standing.stage != "running":
                may_join = math.inf
            elif may_join == math.inf:
                may_join = now() + _FOR_ITS_OWN_STEP
            elif now() >= may_join:
                if nodes := self._join_if_it_runs():
                    yield nodes
                    return
                began, may_join = now(), now() + _AFTER_A_FAILURE
                continue
            self._pause(min(_rest_after(began), max(_GLANCE, may_join - now())))
            self._standing = self._job.standing()

    def _join_if_it_runs(self) -> RemoteSource | None:
        try:
            return self._join()
        except UserError as error:
            self._standing = self._job.standing()
            if self._is_out() or not self._goes_on():
                return None
            if not self._life.trainings:
                raise
            missed = f"A later part of {self._job.name} was not watched. {error}"
            self._life = replace(self._life, missed=missed)
            return None

    def _join(self) -> RemoteSource:
        left = self._deadline - now() if self._deadline < math.inf else self._request.duration
        routes = self._job.routes(self._request._replace(duration=left))
        if self._steps and self._steps + len(routes) > _MOST_STEPS:
            raise UserError(f"trainmon takes no more than {_MOST_STEPS:,} of a job's steps.")
        self._steps += len(routes)
        routes = [each._replace(waits=self._follows) for each in routes]
        nodes = RemoteSource(routes, left or math.inf, goes_on=self._goes_on)
        self._life = replace(self._life, trainings=self._life.trainings + 1, state=None)
        return nodes

    def _training(self, nodes: RemoteSource) -> Generator[Round, None, Round]:
        """Yields all its rounds but the last, which it returns."""
        asked = -math.inf
        for round in nodes:
            last = self._job.completed(replace(round, slurm=self._life))
            if not nodes.finished:
                yield replace(last, ended=False)
            # A node that has failed never says that the job is over.
            if any(node.unheard_since for node in round.nodes) and now() - asked > _LATEST:
                asked, self._standing = now(), self._job.standing()
                if self._is_out():
                    nodes.stop()
        self._said = nodes.said
        if not self._job.may_run():
            self._standing = self._job.standing()
        return last

    def _await_slurms_word(self) -> None:
        """It comes a moment after the end of the trainers, and may change what that means."""
        until = now() + _FOR_SLURMS_WORD
        self._standing = self._job.standing()
        while not (self._standing.stage == "over" or self._reason()):
            if now() >= until or self._stop.is_set():
                break
            self._pause(_SOONEST)
            self._standing = self._job.standing()
        self._ended_together = self._is_out()

    def _with_the_end(self, last: Round) -> Round:
        """The last round of a training, with what Slurm has said so far."""
        exit = last.exit
        if self._ended_together:
            exit = replace(exit or Exit(None, None), slurm_state=self._reason())
            if exit.status is None:
                exit = replace(exit, status=self._standing.exit_status)
        nodes = tuple(_gone(node, last.wall_time) for node in last.nodes)
        return replace(last, nodes=nodes, ended=True, exit=exit)

    def _until_the_next(self, ended: Round) -> Generator[Round, None, RemoteSource | None]:
        """A report reads the end from the last seconds, so news of it is dated just after it."""
        restarts, last = self._restarts, ended
        for each in self._waiting():
            if isinstance(each, RemoteSource):
                yield self._without_nodes(_just_after(last), "RUNNING")
                return each
            if self._restarts != restarts and each.stage != "over":
                moment = _just_after(last) if last is ended else _at_present(last)
                yield (last := self._without_nodes(moment, each.state))
        if (is_over := self._standing.stage == "over") or self._life != last.slurm:
            life = replace(self._life, state=self._standing.state if is_over else None)
            last = replace(_just_after(last), slurm=life)
            yield self._with_the_end(last) if is_over else last
        return None

    def _without_nodes(self, moment: Round, state: str | None) -> Round:
        life = replace(self._life, state=state)
        return replace(moment, nodes=(), ended=False, exit=None, slurm=life)

    def _note_the_requeue(self) -> None:
        reason = slurm_state_in(self._said)
        requeue = Requeue(round(time.time(), 3), None if reason == "REQUEUED" else reason)
        self._life = replace(self._life, requeues=(*self._life.requeues, requeue)[-_REQUEUES_KEPT:])
        self._restarts, self._steps = self._standing.restarts, 0
        self._said, self._ended_together = "", False

    def _reason(self) -> str | None:
        """Slurm's, for the end of the latest training."""
        if self._standing.restarts != self._restarts:
            return slurm_state_in(self._said) or "REQUEUED"
        final = self._standing.state if self._standing.stage == "over" else None
        return final or slurm_state_in(self._said)

    def _is_out(self) -> bool:
        """Whether the job has lost the nodes that it had."""
        has_ended = self._standing.stage in ("completing", "over")
        return has_ended or self._standing.restarts != self._restarts

    def _goes_on(self) -> bool:
        is_wanted = self._is_wanted() and not self._stop.is_set() and now() < self._deadline
        return is_wanted and self._job.may_run()

    def _pause(self, seconds: float) -> None:
        until = now() + seconds
        while not self._stop.wait(_GLANCE) and now() < until and self._job.may_run():
            pass


def _waits_for(name: str, standing: Standing) -> str:
    if standing.stage == "running":
        return f"Looking for a trainer in {name}; Ctrl-C stops."
    why = f" ({standing.why})" if standing.why else ""
    return f"{name} is {(standing.state or 'pending').lower()}{why}. Waiting; Ctrl-C stops."


def _rest_after(began: float) -> float:
    """The longer it has waited, the less a late answer matters."""
    return min(_LATEST, max(_SOONEST, (now() - began) / 4))


def _gone(node: Node, wall_time: float) -> Node:
    """That node once its job has ended, which also ends its connection."""
    if node.unheard_since and wall_time - node.unheard_since < _ENDED_WITH_THE_JOB:
        node = replace(node, state="ended", problem=None, unheard_since=None)
    return replace(node, job_gone=True)


def _just_after(last: Round) -> Round:
    nodes = tuple(replace(node, ticks=()) for node in last.nodes)
    return replace(last, time=last.time + _MOMENT, nodes=nodes)


def _at_present(last: Round) -> Round:
    return replace(last, time=max(now(), last.time + _MOMENT), wall_time=round(time.time(), 3))
