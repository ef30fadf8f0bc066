"""`make bench`: prints the figures of docs/cost.md. README.md has the method."""

import click

from benchmarks.cost import cpu, latency, pauses, slowdown, start, steadiness, threads
from benchmarks.cost.jobs import Shape

USUAL = Shape("4 workers")
LARGE = (
    Shape("64 workers", ("--workers=64",)),
    Shape("8 ranks of 8 workers", ("--workers=8",), ranks=8),
    Shape("200 native threads, stacks 200 deep", ("--idle-threads=200", "--depth=200")),
)
FREE, FULL = USUAL._replace(name="Leaves a core free"), Shape("Fills every core", ("--threads=0",))
TABLES = ("start", "cpu", "large", "threads", "pauses", "slowdown", "latency", "steadiness")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(TABLES))
@click.option("--traceml", is_flag=True, help="Install TraceML, and measure it too.")
@click.option("--job", "jobs", multiple=True, help="An accuracy case for `steadiness`.")
@click.option("--rounds", default=3, help="How often `start` watches each job.")
def main(names, traceml, jobs, rounds):
    """Print the tables with these names, or all."""
    tables = {
        "start": (start.HEADER, start.rows(rounds)),
        "cpu": (cpu.HEADER, cpu.rows(USUAL, 54, traceml)),
        # On two cores, a large job delays the first look.
        "large": (cpu.HEADER, (r for s in LARGE for r in cpu.rows(s, 36, traceml, since=34))),
        "threads": (threads.HEADER, threads.rows()),
        "pauses": (pauses.HEADER, pauses.rows()),
        "slowdown": (slowdown.HEADER, (r for s in (FREE, FULL) for r in slowdown.rows(s, traceml))),
        "latency": (latency.HEADER, latency.rows()),
        "steadiness": (steadiness.HEADER, steadiness.rows(jobs or steadiness.NAMES)),
    }
    for header, rows in map(tables.__getitem__, names or TABLES):
        print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)


main()
