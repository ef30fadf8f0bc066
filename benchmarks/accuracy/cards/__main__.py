"""`python -m benchmarks.accuracy.cards`: capture and score the runs on simulated cards."""

import signal
import sys
from fnmatch import fnmatch
from pathlib import Path

import click

from benchmarks.accuracy.cards.runs import FrameworkJobs, card_runs, name_of, path_of
from benchmarks.accuracy.cards.score import score, scores
from benchmarks.accuracy.cards.tables import results, run_row
from benchmarks.accuracy.case import Skipped
from benchmarks.accuracy.outside_load import DISTURBING_CORES
from benchmarks.accuracy.public import storage
from benchmarks.accuracy.public.capture import watched
from benchmarks.accuracy.public.programs import Programs
from benchmarks.accuracy.public.run import Run
from benchmarks.accuracy.running import JobFailed

_SHORTEST_WATCH, _LONGEST_WATCH = 10.0, 20.0
"""In seconds: a plain snapshot, and as much again while it lacks evidence."""


@click.group()
def main() -> None:
    """Frameworks and public programs on the simulated driver."""


@main.command("capture")
@click.argument("names", nargs=-1)
@click.option(
    "--programs",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    envvar="TRAINMON_PUBLIC",
    show_envvar=True,
    help="The folder of the public programs. Without it, they are skipped.",
)
def capture_runs(names: tuple[str, ...], programs: Path | None) -> None:
    """Watch each job. NAMES, such as `td3-slow`, choose runs, and may hold wildcards."""
    # An exit unwinds, and so ends the job.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    runs = [run for run in card_runs() if any(fnmatch(name_of(run), n) for n in names or ["*"])]
    if not runs:
        raise click.UsageError("No run has such a name.")
    failed = []
    for run in runs:
        try:
            click.echo(_capture(run, programs), err=True)
        except Skipped as reason:
            click.echo(f"{name_of(run)}: skipped, {reason}", err=True)
        except JobFailed as error:
            failed.append(name_of(run))
            click.echo(f"{name_of(run)}: {error}", err=True)
    if failed:
        raise click.ClickException(f"These runs failed: {', '.join(failed)}")


@main.command("score")
def score_runs() -> None:
    """Replay the captures, and print the results as Markdown."""
    click.echo(results(scores()))


def _capture(run: Run, public: Path | None) -> str:
    if run.repository and not public:
        raise Skipped("there is no folder of public programs")
    programs = Programs(public) if run.repository else FrameworkJobs()
    captured = watched(run, programs, _SHORTEST_WATCH, _LONGEST_WATCH)
    storage.save(captured, path_of(run))
    text = " | ".join(run_row(score(run)))
    if (cores := captured.truth.outside_cores) > DISTURBING_CORES:
        text += f" | Other programs used {cores} cores: capture it again."
    return text


if __name__ == "__main__":
    main()
