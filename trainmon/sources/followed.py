"""What is followed in Slurm: a whole job, through squeue, or the step of an srun on this host."""

import logging
import os
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from msgspec.structs import replace

from trainmon.errors import UserError
from trainmon.probes.linux.ending import EndingProbe
from trainmon.probes.linux.target import Target
from trainmon.probes.linux.tree import ProcessTree
from trainmon.probes.ranks.slurm import job_id, job_number
from trainmon.schema.round import Round
from trainmon.schema.tick import Exit, Tick
from trainmon.sources.routes import Request, Route
from trainmon.sources.slurm import Status, Step, slurm_routes, status_of, step_started_by

_log = logging.getLogger(__name__)
Stage = Literal["waiting", "running", "completing", "over"]
_STAGES: dict[str, Stage] = {
    "RUNNING": "running",
    **dict.fromkeys(("COMPLETING", "STAGE_OUT"), "completing"),
    **dict.fromkeys(("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "DEADLINE"), "over"),
    **dict.fromkeys(("NODE_FAIL", "BOOT_FAIL", "PREEMPTED", "OUT_OF_MEMORY", "REVOKED"), "over"),
}
"""In any other state, such as PENDING or SUSPENDED, a job is waiting."""
_MOST_NAMED = 8  # Tasks of an array, as fit one line of an error.


class Standing(NamedTuple):
    """How far it has come."""

    stage: Stage
    state: str | None = None
    """In Slurm's words, if known."""
    why: str | None = None
    """What it is waiting for."""
    restarts: int = 0
    exit_status: int | None = None
    """As wait() gives it."""


class Followed(Protocol):
    @property
    def name(self) -> str: ...

    def standing(self) -> Standing:
        """It may ask Slurm's controller, which a whole cluster shares."""

    def may_run(self) -> bool:
        """False once it is known to have ended. It costs nothing."""

    def routes(self, request: Request) -> list[Route]: ...

    def completed(self, round: Round) -> Round:
        """That round, with what the nodes cannot see."""


class QueuedJob:
    """Raises UserError if `job` names no job, or several."""

    def __init__(self, job: str) -> None:
        status = _the_one(job, status_of(job))
        # An array's number may stand for its one running task, and later for another.
        self._job = status.label if "_" in status.label else job
        self._latest = _standing(status)
        self.name = f"Slurm job {self._job}"
        ours = job_id(os.getpid()), job_number(os.getpid())
        self.holds_us = job.partition("+")[0] in ours or status.label in ours
        """This very process is part of the job."""

    def standing(self) -> Standing:
        try:
            found = status_of(self._job)
        except UserError as error:
            if "Invalid job id" not in str(error):
                _log.debug("squeue did not answer", exc_info=True)
                return self._latest  # A controller may be restarted while its jobs run on.
            found = []
        forgotten = Standing("over", restarts=self._latest.restarts)
        self._latest = _standing(found[0]) if found else forgotten
        return self._latest

    def may_run(self) -> bool:
        return True

    def routes(self, request: Request) -> list[Route]:
        return slurm_routes(self._job, request)

    def completed(self, round: Round) -> Round:
        return round


def _the_one(job: str, found: Sequence[Status]) -> Status:
    if not found:
        raise UserError(f"Slurm job {job} is not known.")
    if "+" in found[0].label:
        return found[0]  # The components of a heterogeneous job start and end together.
    running = [each for each in found if each.state == "RUNNING"]
    unfinished = [each for each in found if _STAGES.get(each.state) != "over"]
    tasks = running or unfinished or found[:1]
    if len(tasks) > 1 or "[" in tasks[0].label:
        labels = ", ".join(each.label for each in tasks[:_MOST_NAMED])
        raise UserError(f"Slurm job {job} is an array. Give one of its tasks: {labels}.")
    return tasks[0]


def _standing(status: Status) -> Standing:
    why = None if status.reason == "None" else status.reason
    # A batch script may succeed after its trainer has failed, and one that is killed says nothing.
    exit_status = status.exit_status if status.state == "FAILED" else None
    stage = _STAGES.get(status.state, "waiting")
    return Standing(stage, status.state, why, status.restarts, exit_status)


class Srun:
    """An srun that `trainmon run` started. Its standard error holds that of all its tasks.

    The collector that shares our node gets `for_this_node` as further arguments.
    """

    name = "srun"

    def __init__(self, srun: Target, for_this_node: Sequence[str] = ()) -> None:
        self._srun, self._for_this_node = srun, for_this_node
        self._job, self._ending = srun.describe(), EndingProbe(srun)
        self._step: Step | None = None

    def standing(self) -> Standing:
        is_alive, exit = self._srun.alive(), self._ending.exit()
        if not is_alive:
            return Standing("over", exit.slurm_state, exit_status=exit.status)
        if exit.slurm_state not in (None, "OUT_OF_MEMORY"):  # We may not outlive it.
            return Standing("over", exit.slurm_state)
        if self._step is None:
            # A site may have put a script of that name in front of srun.
            pids = self._srun.pid, *ProcessTree().descendants(self._srun.pid)
            self._step = step_started_by(pids, os.environ.get("SLURM_JOB_ID"))
        return Standing("running" if self._step else "waiting")

    def may_run(self) -> bool:
        return self._srun.alive()

    def routes(self, request: Request) -> list[Route]:
        if self._step is None:
            raise UserError("Its step has not started.")
        here = os.environ.get("SLURMD_NODENAME")
        return slurm_routes(
            self._step.job,
            request,
            self._step,
            lambda node: self._for_this_node if node == here else (),
        )

    def completed(self, round: Round) -> Round:
        self._ending.watch()
        nodes = (replace(n, ticks=tuple(map(self._with_words, n.ticks))) for n in round.nodes)
        job = replace(self._job, slurm_job=self._step.job if self._step else None)
        return replace(round, job=job, nodes=tuple(nodes))

    def _with_words(self, tick: Tick) -> Tick:
        """On its own node, a task's standard error is only a pipe."""
        if not tick.ended:
            return tick
        printed = self._ending.exit(tick.rank.number if tick.rank else None).tracebacks
        # Their times are on our clock, and the tick's samples on that of its node.
        printed = tuple(replace(each, printed_by=None) for each in printed)
        exit = tick.exit or Exit(None, None)
        return replace(tick, exit=replace(exit, tracebacks=printed or exit.tracebacks))
