"""Hands a result to the user, on standard output or in a file."""

import contextlib
import sys
from pathlib import Path

import click

from trainmon.errors import UserError
from trainmon.report.save import rescue, save_as


def say(message: str) -> None:
    """On standard error, which may be a terminal that has hung up or a file on the full disk."""
    with contextlib.suppress(OSError):
        click.echo(message, err=True)


def deliver(content: str, format: str, output: Path | None) -> None:
    if output is None:
        try:
            sys.stdout.buffer.write(content.encode())
            sys.stdout.buffer.flush()
            return
        except OSError as error:
            sys.stdout = None  # Python would fail again on flushing it at exit.
            if isinstance(error, BrokenPipeError):
                return  # The reader has what it wanted.
            saved = rescue(f".{format}", content, "to standard output", error)
    else:
        try:
            saved = save_as(output, content)
        except UserError:
            sys.stdout.buffer.write(content.encode())
            raise
    if saved.problem:
        raise UserError(f"{saved.problem}, so the report is in {saved.path}.")
    say(f"Saved {saved.path}")


def refuse_to_replace(output: Path | None, *inputs: Path) -> None:
    with contextlib.suppress(OSError):
        if output and any(output.samefile(each) for each in inputs):
            raise UserError(f"-o {output} would replace the very file that is being read.")
