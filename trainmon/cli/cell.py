"""`!trainmon attach` in a notebook's cell, which can show no screen."""

from trainmon.cli.place import Place
from trainmon.cli.snapshot import take_snapshot
from trainmon.errors import UserError


def report_in_a_cell(place: Place, code_root: str | None, native: bool) -> None:
    """Prints one report and ends: stopping a cell kills its command before it could print any."""
    if place.pid is None and not place.is_elsewhere:
        place = place._replace(pid=_the_only_job(everybodys=place.sudo))
    take_snapshot(place, None, "text", None, code_root, native)


def _the_only_job(everybodys: bool) -> int:
    """Any other goes before this notebook's kernel, which only waits for us."""
    import psutil

    from trainmon.probes.ranks.listing import list_jobs
    from trainmon.render.jobs import NO_JOBS, job_table
    from trainmon.render.layout import aligned

    jobs, waiting = list_jobs(everybodys), {each.pid for each in psutil.Process().parents()}
    jobs = [each for each in jobs if each.pid not in waiting] or jobs
    if not jobs:
        raise UserError(NO_JOBS)
    if len(jobs) > 1:
        raise UserError("\n".join(["Give one of these PIDs.", *aligned(job_table(jobs).texts)]))
    return jobs[0].pid
