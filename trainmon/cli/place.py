"""The argument and options that say where a job runs, and the source that follows from them."""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from trainmon.cli.completion import pids
from trainmon.cli.options import budget_option, no_source_option, pid
from trainmon.errors import UserError

if TYPE_CHECKING:
    from trainmon.probes.host_reader import HostReader
    from trainmon.sources.routes import Route
    from trainmon.sources.source import Source

_OPTIONS = (
    click.argument("pid", type=pid, required=False, shell_complete=pids),
    click.option(
        "--host",
        "hosts",
        multiple=True,
        metavar="HOST[:PID]",
        help="Watch the job on this host, through your ssh. For several: a,b or repeat it.",
    ),
    click.option("--slurm", metavar="JOBID", help="Watch every node of this Slurm job."),
    click.option(
        "--via",
        "prefixes",
        multiple=True,
        metavar="PREFIX",
        help="Reach a node with this command, such as 'kubectl exec -i POD --'. Repeatable.",
    ),
    click.option("--sudo", is_flag=True, help="Run only the collector as root."),
    no_source_option,
    budget_option,
)


class Place(NamedTuple):
    pid: int | None
    hosts: tuple[str, ...] = ()
    slurm: str | None = None
    prefixes: tuple[str, ...] = ()
    sudo: bool = False
    no_source: bool = False
    budget: float | None = None

    @property
    def is_elsewhere(self) -> bool:
        return bool(self.hosts or self.prefixes) or self.slurm is not None

    @property
    def is_remote(self) -> bool:
        """Another process does the reading."""
        return self.is_elsewhere or self.sudo

    def open(
        self,
        duration: float | None = None,
        *,
        native: bool = False,
        native_at_the_end: bool = False,
        screen: bool = False,
        dense: bool = False,
        follows: bool = False,
        host: "HostReader | None" = None,
    ) -> "Source":
        """One that `follows` waits for a Slurm job, and stays with it until it has ended."""
        from trainmon.sources.redacted import Redacted

        source = self._open(duration, native, native_at_the_end, screen, dense, follows, host)
        return Redacted(source) if self.no_source else source

    def _open(
        self,
        duration: float | None,
        native: bool,
        native_at_the_end: bool,
        screen: bool,
        dense: bool,
        follows: bool,
        host: "HostReader | None",
    ) -> "Source":
        from trainmon.cli.signals import unwinding
        from trainmon.probes.budget import Budget
        from trainmon.sources.live import LiveSource

        if self.pid is None and not self.is_elsewhere:
            raise UserError(
                "Give the job's PID, which `trainmon ps` lists, or --host, --slurm or --via."
            )
        if self.pid is not None and not self.is_remote:
            budget = Budget(self.budget, screen, dense=dense)
            return LiveSource(
                self.pid, duration or math.inf, native_at_the_end, budget=budget, host=host
            )
        if native:
            raise UserError("--native works only without --sudo, --host, --slurm and --via.")
        from trainmon.sources.remote import RemoteSource

        with unwinding():
            if self.slurm is not None and not (self.pid or self.hosts or self.prefixes):
                return self._slurm_job(self.slurm, duration, dense, follows)
            routes, named = self._routes(duration, dense)
            return RemoteSource(routes, duration or math.inf, named and len(routes) == 1)

    def _slurm_job(self, job: str, duration: float | None, dense: bool, follows: bool) -> "Source":
        from trainmon.cli.output import say
        from trainmon.sources.followed import QueuedJob
        from trainmon.sources.routes import Request
        from trainmon.sources.slurm_life import SlurmSource

        request = Request(None, duration, self.sudo, self.budget, dense=dense)
        queued = QueuedJob(job)
        # Its own batch script may `wait` for us, and then neither would ever end.
        return SlurmSource(queued, request, follows and not queued.holds_us, say)

    def _routes(self, duration: float | None, dense: bool) -> tuple[list["Route"], bool]:
        """PID is that of each node without one of its own or, if there is none, of this host."""
        import socket

        from trainmon.sources import routes
        from trainmon.sources.slurm import slurm_routes

        request = routes.Request(self.pid, duration, self.sudo, self.budget, dense=dense)
        hosts = routes.hosts_in(self.hosts)
        used = self.prefixes or self.slurm is not None or any(own is None for _, own in hosts)
        found = [] if self.slurm is None else slurm_routes(self.slurm, request)
        if self.pid is not None and not used:
            found.append(routes.on_this_host(socket.gethostname(), request))
        alone = len(found) + len(hosts) + len(self.prefixes) == 1
        for host, own in hosts:
            found.append(routes.by_ssh(host, request._replace(pid=own or self.pid), alone))
        found += [routes.by_prefix(prefix, request, alone) for prefix in self.prefixes]
        return found, self.pid is not None or any(own for _, own in hosts)


def place_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them as its first parameter."""

    @functools.wraps(command)
    def with_a_place(**options: Any) -> None:
        command(Place(*map(options.pop, Place._fields)), **options)

    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), with_a_place)
