"""`trainmon ps`."""

import click

from trainmon.cli.options import examples


@click.command(epilog=examples("ps", "ps --all --format json"))
@click.option("--all", "everybodys", is_flag=True, help="Other users' too, where they show.")
@click.option("--format", type=click.Choice(("text", "json")), default="text")
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
def ps(everybodys: bool, format: str, as_json: bool) -> None:
    """List the likely training jobs on this host, one line a job."""
    from trainmon.cli.output import deliver, say
    from trainmon.probes.ranks.listing import list_jobs
    from trainmon.render import formats
    from trainmon.render.jobs import NO_JOBS, job_table
    from trainmon.render.layout import aligned
    from trainmon.schema.jobs import JobList

    jobs = list_jobs(everybodys)
    if as_json or format == "json":
        deliver(formats.as_json(JobList(jobs=jobs)), "json", None)
    elif jobs:
        deliver("\n".join(aligned(job_table(jobs).texts)) + "\n", "txt", None)
    else:
        say(NO_JOBS)
