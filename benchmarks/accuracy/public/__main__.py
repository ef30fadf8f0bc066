"""`python -m benchmarks.accuracy.public`: measure, capture, follow and score the runs."""

import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import click

import trainmon
from benchmarks.accuracy.outside_load import DISTURBING_CORES
from benchmarks.accuracy.public import actions, first_tries, pauses, storage
from benchmarks.accuracy.public.follow import follow
from benchmarks.accuracy.public.measure import measure
from benchmarks.accuracy.public.programs import Programs
from benchmarks.accuracy.public.run import Run, all_runs
from benchmarks.accuracy.public.score import is_captured, score
from benchmarks.accuracy.public.tables import results
from benchmarks.accuracy.running import JobFailed
from benchmarks.accuracy.storage import capture_path

_names = click.argument("names", nargs=-1)
_programs = click.option(
    "--programs",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    envvar="TRAINMON_PUBLIC",
    show_envvar=True,
    required=True,
    help="The folder with env/, and NAME/as-is/, NAME/fixed/ and NAME/followed/ for each run.",
)
_missing = click.option(
    "--missing", is_flag=True, help="Only the runs that have none, or one from a busy machine."
)


@click.group()
def main() -> None:
    """The benchmark's public programs. NAMES choose runs, and may hold wildcards."""


@main.command("measure")
@_names
@_programs
@_missing
def measure_runs(names: tuple[str, ...], programs: Path, missing: bool) -> None:
    """Time each job against its twin, and save the gain."""

    def measure_one(run: Run) -> str:
        measured = measure(run, Programs(programs))
        storage.save_gain(run.name, measured)
        text = f"{measured.health}, gain {measured.gain:.2f}, cycle {measured.cycle_seconds:.3g} s"
        if measured.health == ("healthy" if run.kinds else "faulty"):
            text += ". That is not what its label says"
        return text + _load_warning(measured.outside_cores)

    gains = storage.load_gains()
    done = {name for name, each in gains.items() if each.outside_cores <= DISTURBING_CORES}
    _for_each([run for run in _chosen(names) if not (missing and run.name in done)], measure_one)


@main.command("capture")
@_names
@_programs
@_missing
def capture_runs(names: tuple[str, ...], programs: Path, missing: bool) -> None:
    """Watch each job, and save its ticks with what the timers found."""
    # Here, since `score` also runs on the package of a release that could not capture.
    from benchmarks.accuracy.public.capture import capture

    gains = storage.load_gains()

    def capture_one(run: Run) -> str:
        if run.name not in gains:
            raise JobFailed("Measure it first: the length of its cycle sets that of the watch.")
        captured = capture(run, Programs(programs), gains[run.name])
        storage.save(captured, capture_path(storage.CAPTURES, run.name))
        truth = captured.truth
        text = f"{truth.seconds:.0f} s at {truth.backwards_per_second:.3g} backwards/s"
        return text + _load_warning(truth.outside_cores)

    _for_each([run for run in _chosen(names) if not (missing and _is_calm(run))], capture_one)


@main.command("follow")
@_names
@_programs
@_missing
def follow_runs(names: tuple[str, ...], programs: Path, missing: bool) -> None:
    """Time a twin that follows each capture's first action, and save the gain."""
    gains = storage.load_gains()
    scores = {each.run.name: each for each in _action_scores(names)}

    def follow_one(run: Run) -> str:
        scored = scores[run.name]
        kind, action, plan = scored.kind, scored.action, scored.plan
        if plan is None:
            raise JobFailed(f"No twin follows this action for {kind}: {action}")
        followed = follow(run, Programs(programs), kind, action, plan, gains[run.name])
        storage.save_followed(run.name, followed)
        cells = actions.action_row(replace(scored, saved=followed))[1:]
        return " | ".join(cells) + _load_warning(followed.outside_cores)

    def is_done(scored: actions.ActionScore) -> bool:
        return scored.followed and scored.saved.outside_cores <= DISTURBING_CORES

    _for_each([each.run for each in scores.values() if not (missing and is_done(each))], follow_one)


@main.command("first-try")
@_names
def keep_first_tries(names: tuple[str, ...]) -> None:
    """Save the marks of the runs of a round that have none yet, and print all first tries."""

    def keep_one(run: Run) -> str:
        tried = first_tries.first_try(score(run))
        storage.save_first_try(run.name, tried)
        return "right" if tried.right else "a miss"

    saved = storage.load_first_tries()
    new = [run for run in _chosen(names) if run.round and run.name not in saved]
    _for_each(list(filter(is_captured, new)), keep_one)
    click.echo(first_tries.results())


@main.command("score-actions")
@_names
def score_actions(names: tuple[str, ...]) -> None:
    """Print what the first actions promised and gained, as Markdown."""
    click.echo(actions.results(_action_scores(names)) or "No action has been followed.")


@main.command("score-pauses")
@_names
def score_pauses(names: tuple[str, ...]) -> None:
    """Print how well the next pause was announced, as Markdown."""
    click.echo(pauses.results(_chosen(names)) or "No capture has a timed pause to announce.")


@main.command("score")
@_names
def score_runs(names: tuple[str, ...]) -> None:
    """Replay the captures, and print the results as Markdown."""
    runs = _chosen(names)
    scores = [score(run) for run in runs if is_captured(run)]
    package = Path(trainmon.__file__).parent
    click.echo(f"{len(scores)} of {len(runs)} runs scored, by the rules in {package}.\n", err=True)
    click.echo(results(scores))
    for each in scores:
        if max(each.truth.outside_cores, each.measured.outside_cores) > DISTURBING_CORES:
            click.echo(f"{each.run.name} ran while other programs used the CPU.", err=True)


def _action_scores(names: tuple[str, ...]) -> list[actions.ActionScore]:
    return actions.action_scores(score(run) for run in _chosen(names) if is_captured(run))


def _chosen(names: tuple[str, ...]) -> list[Run]:
    runs = all_runs()
    for name in names:
        if not any(fnmatch(run.name, name) for run in runs):
            raise click.UsageError(f"No run is named {name}.")
    return [run for run in runs if any(fnmatch(run.name, name) for name in names or ["*"])]


def _is_calm(run: Run) -> bool:
    """Whether it has a capture that other programs did not disturb."""
    path = capture_path(storage.CAPTURES, run.name)
    return path.exists() and storage.load(path).truth.outside_cores <= DISTURBING_CORES


def _for_each(runs: list[Run], action: Callable[[Run], str]) -> None:
    """Prints what `action` says of each run, and goes on past a job that fails."""
    # An exit unwinds, and so ends the jobs.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    failed = []
    for run in runs:
        try:
            click.echo(f"{run.name}: {action(run)}", err=True)
        except JobFailed as error:
            failed.append(run.name)
            click.echo(f"{run.name}: {error}", err=True)
    if failed:
        raise click.ClickException(f"These runs failed: {', '.join(failed)}")


def _load_warning(cores: float) -> str:
    return f". Other programs used {cores} cores: run it again." if cores > DISTURBING_CORES else ""


if __name__ == "__main__":
    main()
