"""This group's part of `capture`."""

from pathlib import Path

import click

from benchmarks.accuracy.case import Skipped
from benchmarks.accuracy.outside_load import DISTURBING_CORES
from benchmarks.accuracy.packages import storage
from benchmarks.accuracy.packages.capture import capture
from benchmarks.accuracy.packages.case import PackageCase
from benchmarks.accuracy.packages.score import PackageScore, score
from benchmarks.accuracy.packages.tables import case_row
from benchmarks.accuracy.running import JobFailed
from benchmarks.accuracy.storage import capture_path


def capture_all(cases: list[PackageCase], folder: Path, strict: bool) -> list[str]:
    """Returns the names of those that failed."""
    failed = []
    for case in cases:
        try:
            captured = capture(case)
        except Skipped as reason:
            if strict:
                raise click.ClickException(f"{case.name} cannot run: {reason}.") from reason
            click.echo(f"{case.name}: skipped, {reason}", err=True)
        except JobFailed as error:
            failed.append(case.name)
            click.echo(f"{case.name}: {error}", err=True)
        else:
            storage.save(captured, capture_path(folder, case.name))
            click.echo(_describe(score(case, captured)), err=True)
    return failed


def _describe(scored: PackageScore) -> str:
    name, *cells = case_row(scored)
    text = f"{name}: {'right' if scored.right else 'MISS'} | {' | '.join(cells)}"
    if (cores := scored.truth.outside_cores) > DISTURBING_CORES:
        text += f" | Other programs used {cores} cores: capture it again."
    return text
