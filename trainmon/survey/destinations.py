"""Where `top` starts its collectors: on hosts, as root on this one, or within Slurm jobs."""

import socket
from collections.abc import Sequence

from trainmon.errors import UserError
from trainmon.sources import routes, slurm
from trainmon.sources.routes import Request
from trainmon.survey.peer import Destination

_MOST_STEPS = 64  # Each is an srun here and a step there, and an array may have thousands.


def on_hosts(hosts: Sequence[str], request: Request, may_prompt: bool) -> list[Destination]:
    alone = may_prompt and len(hosts) == 1
    return [
        Destination(routes.by_ssh(host, request, alone), routes.by_ssh(host, request, False))
        for host in hosts
    ]


def as_root(request: Request) -> Destination:
    return Destination(routes.on_this_host(socket.gethostname(), request), None)


class SlurmJobs:
    """One for each node of each of the user's running jobs, or of `only` that one."""

    def __init__(self, only: str | None, request: Request) -> None:
        if not slurm.steps_can_wait():
            raise UserError(
                "Before Slurm 22.05, a step of trainmon's could hold up a job's own. "
                "Go through ssh, with --host."
            )
        self.destinations: list[Destination] = []
        self.problems: list[str] = []
        self._only, self._request = only, request
        self._known: dict[slurm.Running, list[Destination]] = {}

    def refresh(self) -> None:
        """A job that runs on as it did keeps the very same destinations."""
        if self._only:
            self.destinations = self.destinations or self._of(self._only)
            return
        known: dict[slurm.Running, list[Destination]] = {}
        problems = []
        running = sorted(slurm.running_jobs(), key=lambda job: job not in self._known)
        for count, job in enumerate(running):
            if sum(map(len, known.values())) >= _MOST_STEPS and job not in self._known:
                left_out = f"{len(running) - count} of your {len(running)} jobs are left out"
                problems.append(f"{left_out}, as only {_MOST_STEPS} nodes are joined at once.")
                break
            try:
                known[job] = self._known.get(job) or self._of(job.label)
            except UserError as error:
                problems.append(str(error))
        self._known, self.problems = known, problems
        self.destinations = [each for of_a_job in known.values() for each in of_a_job]

    def _of(self, job: str) -> list[Destination]:
        return [Destination(route, route, job) for route in slurm.slurm_routes(job, self._request)]
