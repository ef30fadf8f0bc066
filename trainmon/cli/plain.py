"""The live view as plain lines, for a pipe or a dumb terminal."""

import sys
from collections.abc import Iterable

import click

from trainmon.cli.terminal import terminal_of
from trainmon.errors import UserError
from trainmon.render import gpu_wording, wording
from trainmon.render.text import render_line, render_text
from trainmon.schema.report import Report
from trainmon.units import local

_REPEAT_AFTER = 10


def print_lines(reports: Iterable[Report]) -> None:
    try:
        _print(reports)
    except OSError as error:
        sys.stdout = None  # Python would fail again on flushing it at exit.
        if not isinstance(error, BrokenPipeError):
            raise UserError(f"Cannot write to standard output: {error.strerror}.") from error


def _print(reports: Iterable[Report]) -> None:
    report, verdict, unsaid = None, None, 0
    told: set[str] = set()
    for report in reports:
        news = [f"not read: {gap}" for gap in wording.gaps(report)]
        for line in news + ([gpu_wording.native(report.native)] if report.native else []):
            if line not in told:
                told.add(line)
                click.echo(f"{local(report.window.end).isoformat()} {line}")
        unsaid += 1
        if report.verdict != verdict or unsaid >= _REPEAT_AFTER:
            verdict, unsaid = report.verdict, 0
            click.echo(render_line(report))
    if report:
        click.echo(f"\n{render_text(report, terminal_of(sys.stdout))}", nl=False)
