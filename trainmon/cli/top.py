"""`trainmon top`."""

from typing import TYPE_CHECKING

import click

from trainmon.cli.look import look_options
from trainmon.cli.options import budget_option, examples, metrics_host_option
from trainmon.cli.place import Place
from trainmon.errors import UserError
from trainmon.schema.look import Look

if TYPE_CHECKING:
    from trainmon.probes.host_reader import HostReader
    from trainmon.survey.survey import Survey

_ALL_JOBS = "all"


@click.command(
    epilog=examples(
        "top", "top --format json", "top --host a,b", "top --slurm", "top --metrics-port 9401"
    )
)
@click.option(
    "--format", type=click.Choice(("text", "json")), help="Look at each job once, print, and exit."
)
@click.option(
    "--host",
    "hosts",
    multiple=True,
    metavar="HOST",
    help="Show the jobs on this host, through your ssh. For several: a,b or repeat it.",
)
@click.option(
    "--slurm",
    is_flag=False,
    flag_value=_ALL_JOBS,
    metavar="[JOBID]",
    help="Show all your running Slurm jobs, or this one.",
)
@click.option("--sudo", is_flag=True, help="Run only the part that reads the jobs as root.")
@click.option(
    "--metrics-port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="Serve this host's jobs to Prometheus on this port, without a screen.",
)
@metrics_host_option
@budget_option
@look_options
@click.option("--collector", is_flag=True, hidden=True)
@click.option("--in-slurm-job", hidden=True)
def top(
    format: str | None,
    hosts: tuple[str, ...],
    slurm: str | None,
    sudo: bool,
    metrics_port: int | None,
    metrics_host: str,
    budget: float | None,
    look: Look,
    collector: bool,
    in_slurm_job: str | None,
) -> None:
    """Show every training job with its verdict, the most wasteful first.

    Jobs are looked at in turn, for about 10 s each. Enter opens one, and Escape comes back. Without
    a terminal it prints one round as text. A bare `trainmon` is the same on a terminal.
    """
    from trainmon.cli import top_modes
    from trainmon.cli.live import has_terminal

    place = Place(None, hosts, slurm, sudo=sudo, budget=budget)
    if collector:
        top_modes.send(budget, in_slurm_job)
    elif metrics_port is not None:
        if format or place.is_elsewhere:
            raise UserError("--metrics-port serves this host alone, and takes no --format.")
        top_modes.export(place, metrics_host, metrics_port)
    elif format or not has_terminal():
        top_modes.print_one_round(place, format or "text")
    else:
        from trainmon.cli.attach import watch_job
        from trainmon.cli.browse import browse

        browse(place, look, watch_job)


def open_survey(place: Place, host: "HostReader | None" = None) -> "Survey":
    from trainmon.cli.signals import unwinding
    from trainmon.survey.local import LocalSurvey

    if not place.is_remote:
        return LocalSurvey(place.budget, host=host)
    from trainmon.sources.routes import Request
    from trainmon.survey import destinations
    from trainmon.survey.remote import RemoteSurvey

    request = Request(None, None, place.sudo, place.budget, every_job=True)
    fixed = destinations.on_hosts(host_names(place), request, may_prompt=place.slurm is None)
    if not place.is_elsewhere:
        fixed.append(destinations.as_root(request))
    if place.slurm == "":
        raise UserError("--slurm '' is not a job id. For all your jobs, give --slurm alone.")
    only = None if place.slurm == _ALL_JOBS else place.slurm
    with unwinding():
        return RemoteSurvey(fixed, destinations.SlurmJobs(only, request) if place.slurm else None)


def host_names(place: Place) -> list[str]:
    from trainmon.sources.routes import hosts_in

    hosts = hosts_in(place.hosts)
    for host, pid in hosts:
        if pid is not None:
            raise UserError(f"top takes no PID. For that job: trainmon attach --host {host}:{pid}")
    return [host for host, _ in hosts]
