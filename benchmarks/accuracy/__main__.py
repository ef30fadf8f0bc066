"""`python -m benchmarks.accuracy`: create the environments, capture the cases, score them."""

import signal
import sys
from fnmatch import fnmatch
from pathlib import Path

import click

from benchmarks.accuracy import storage, without_stacks
from benchmarks.accuracy.capture import capture
from benchmarks.accuracy.cards.score import scores as card_scores
from benchmarks.accuracy.cards.tables import results as card_results
from benchmarks.accuracy.case import REPOSITORY, Case, Skipped
from benchmarks.accuracy.cases import CASES
from benchmarks.accuracy.environments import create_missing
from benchmarks.accuracy.outside_load import DISTURBING_CORES
from benchmarks.accuracy.packages.case import PackageCase
from benchmarks.accuracy.packages.cases import PACKAGE_CASES
from benchmarks.accuracy.packages.commands import capture_all
from benchmarks.accuracy.packages.score import scores_in
from benchmarks.accuracy.packages.tables import results as package_results
from benchmarks.accuracy.public import actions, first_tries, pauses
from benchmarks.accuracy.public import score as public_score
from benchmarks.accuracy.public.run import all_runs
from benchmarks.accuracy.public.tables import results as public_results
from benchmarks.accuracy.running import JobFailed
from benchmarks.accuracy.score import Score
from benchmarks.accuracy.tables import tables

DOCS_PAGE = REPOSITORY / "docs" / "accuracy.md"
_RESULTS_BEGIN, _RESULTS_END = "<!-- results -->\n", "<!-- end of results -->"
_names = click.argument("names", nargs=-1)
_folder = click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=storage.DEFAULT_FOLDER,
    help="Where the captures are kept.",
)


@click.group()
def main() -> None:
    """trainmon's fault benchmark. NAMES choose cases, and may hold wildcards."""


@main.command("environments")
def create_environments() -> None:
    """Create the interpreters that are absent from .accuracy/."""
    create_missing()


@main.command("list")
@_names
def list_cases(names: tuple[str, ...]) -> None:
    """Print the names of the cases."""
    for case in (*_chosen(names), *_chosen_packages(names)):
        click.echo(case.name)


@main.command("capture")
@_names
@_folder
@click.option("--strict", is_flag=True, help="Fail on a case that this machine cannot run.")
@click.option("--keep-gain", is_flag=True, help="Run no twin whose gain is already captured.")
def capture_cases(names: tuple[str, ...], folder: Path, strict: bool, keep_gain: bool) -> None:
    """Run each job, and save its ticks with the truth."""
    # An exit unwinds, and so ends the job and removes its cgroup.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    folder.mkdir(parents=True, exist_ok=True)
    failed = []
    for case in _chosen(names):
        path, note = (
            storage.capture_path(folder, case.name),
            storage.skip_note_path(folder, case.name),
        )
        earlier = storage.load_truth(path) if keep_gain and path.exists() else None
        try:
            captured = capture(case, earlier)
        except Skipped as reason:
            if strict:
                raise click.ClickException(f"{case.name} cannot run: {reason}.") from reason
            if not path.exists():
                note.write_text(f"{reason}\n")
            click.echo(f"{case.name}: skipped, {reason}", err=True)
        except JobFailed as error:
            failed.append(case.name)
            click.echo(f"{case.name}: {error}", err=True)
        else:
            storage.save(captured, path)
            note.unlink(missing_ok=True)
            click.echo(_describe(captured.truth), err=True)
    failed += capture_all(_chosen_packages(names), folder, strict)
    if failed:
        raise click.ClickException(f"These jobs failed: {', '.join(failed)}")


@main.command("capture-without-stacks")
@_names
@_folder
def capture_without_stacks(names: tuple[str, ...], folder: Path) -> None:
    """Watch some of the jobs with ptrace refused, and as another user."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for case in (each for each in _chosen(names) if each in without_stacks.CHOSEN):
        try:
            without_stacks.capture(case, folder)
        except Skipped as reason:
            click.echo(f"{case.name}: skipped, {reason}", err=True)
        else:
            verdicts = (each.verdict for each in without_stacks.reports_of(folder, case))
            click.echo(f"{case.name}: {', '.join(verdicts)}", err=True)


@main.command("score")
@_names
@_folder
@click.option("--strict", is_flag=True, help="Fail on a wrong verdict, line or gain, or a skip.")
def score_cases(names: tuple[str, ...], folder: Path, strict: bool) -> None:
    """Replay the captures, and print the results as Markdown."""
    scores, skipped = [], {}
    for case in _chosen(names):
        path, note = (
            storage.capture_path(folder, case.name),
            storage.skip_note_path(folder, case.name),
        )
        if path.exists():
            scores.append(Score(*storage.replay(path)))
        else:
            skipped[case.name] = note.read_text().strip() if note.exists() else "not captured"
    packages = scores_in(folder, _chosen_packages(names))
    captured = [each.case for each in packages]
    skipped |= {c.name: "not captured" for c in _chosen_packages(names) if c not in captured}
    if not (scores or packages):
        raise click.ClickException(f"{folder} holds no capture of these cases.")
    click.echo(f"{len(scores) + len(packages)} cases scored, {len(skipped)} skipped.\n")
    disturbed = [s.truth.name for s in scores if s.truth.outside_cores > DISTURBING_CORES]
    disturbed += [s.case.name for s in packages if s.truth.outside_cores > DISTURBING_CORES]
    if disturbed:
        click.echo(f"Captured while other programs used the CPU: {', '.join(disturbed)}.\n")
    click.echo("\n\n".join([package_results(packages), *tables(scores)]).strip())
    if not names:
        click.echo(f"\n{without_stacks.results(folder)}")
    for name, reason in skipped.items():
        click.echo(f"Skipped {name}: {reason}")
    misses = [f"{s.truth.name} ({', '.join(s.misses)})" for s in scores if s.misses]
    misses += [s.case.name for s in packages if not s.right]
    if strict and (misses or skipped):
        raise click.ClickException(f"These cases failed: {', '.join([*misses, *skipped])}")


@main.command("write-docs")
def write_docs() -> None:
    """Replace the results in docs/accuracy.md with those of today's rules."""
    folder = storage.DEFAULT_FOLDER
    paths = (storage.capture_path(folder, case.name) for case in CASES)
    scores = [Score(*storage.replay(path)) for path in paths if path.exists()]
    packages = package_results(scores_in(folder))
    public = public_score.scores()
    parts = [
        first_tries.results(),
        public_results(public),
        actions.results(actions.action_scores(public)),
        pauses.results(all_runs()),
        card_results(card_scores()),
        packages,
        *tables(scores),
        without_stacks.results(folder),
    ]
    results = "\n\n".join(filter(None, parts))
    before, _, rest = DOCS_PAGE.read_text().partition(_RESULTS_BEGIN)
    after = rest.partition(_RESULTS_END)[2]
    DOCS_PAGE.write_text(f"{before}{_RESULTS_BEGIN}\n{results.strip()}\n\n{_RESULTS_END}{after}")


def _chosen(names: tuple[str, ...]) -> list[Case]:
    for name in names:
        if not any(fnmatch(case.name, name) for case in (*CASES, *PACKAGE_CASES)):
            raise click.UsageError(f"No case is named {name}.")
    return [case for case in CASES if any(fnmatch(case.name, name) for name in names or ["*"])]


def _chosen_packages(names: tuple[str, ...]) -> list[PackageCase]:
    return [c for c in PACKAGE_CASES if any(fnmatch(c.name, name) for name in names or ["*"])]


def _describe(truth: storage.Truth) -> str:
    def shares(phases: dict[str, float]) -> str:
        return ", ".join(f"{name} {part:.0%}" for name, part in phases.items() if part >= 0.005)

    text = f"{truth.name}: {truth.steps_per_second:.3g} steps/s; {shares(truth.phases)}"
    if truth.twin_phases:
        text += f"\n  twin: {truth.gain:.2f} times as fast; {shares(truth.twin_phases)}"
    if truth.outside_cores > DISTURBING_CORES:
        text += f"\n  Other programs used {truth.outside_cores} cores: capture it again."
    return text


if __name__ == "__main__":
    main()
