"""Hands a result to the user, on standard output or in a file."""

import contextlib
import errno
import os
import sys
from pathlib import Path

import click

from trainmon.cli.terminal import terminal_of
from trainmon.errors import UserError
from trainmon.render.layout import Terminal
from trainmon.render.save import rescue, save_as

_NOT_WHERE_ASKED = 2


def say(message: str, end: str = "\n") -> None:
    """On standard error, which may be a terminal that has hung up or a file on the full disk."""
    try:
        click.echo(message + end, err=True, nl=False)
    except OSError as error:
        if error.errno in (errno.EIO, errno.EPIPE):
            # It is gone for good, and failing on it again would change the exit status.
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), sys.stderr.fileno())


def terminal_for(output: Path | None) -> Terminal | None:
    """The terminal that `deliver` will print on, if any."""
    return None if output else terminal_of(sys.stdout)


def deliver(content: str, format: str, output: Path | None, signalled: bool = False) -> None:
    """The signal that ended the watching may also have ended the reader of a pipe."""
    if output is None:
        try:
            _print(content)
            return
        except OSError as error:
            if isinstance(error, BrokenPipeError) and not signalled:
                return  # The reader has what it wanted.
            saved = rescue(format, content, "to standard output", error)
    else:
        try:
            saved = save_as(output, content, format)
        except UserError as error:
            with contextlib.suppress(OSError):
                _print(content)
                raise UserError(f"{error} It is on standard output instead.") from error
            raise
    if saved.problem:
        say(f"trainmon: {saved.problem}, so the report is in {saved.path}.")
        sys.exit(_NOT_WHERE_ASKED)
    say(f"Saved {saved.path}")


def _print(content: str) -> None:
    if sys.stdout is None:
        raise OSError(errno.EBADF, "it is closed")
    try:
        sys.stdout.buffer.write(content.encode())
        sys.stdout.buffer.flush()
    except OSError:
        sys.stdout = None  # Python would fail again on flushing it at exit.
        raise


def refuse_to_replace(output: Path | None, *inputs: Path) -> None:
    with contextlib.suppress(OSError):
        if output and any(output.samefile(each) for each in inputs):
            raise UserError(f"-o {output} would replace the very file that is being read.")
