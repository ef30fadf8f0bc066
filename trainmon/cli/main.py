"""The `trainmon` command. Each subcommand imports what it needs only when it runs."""

import contextlib
import io
import os
import sys

import click

from trainmon import __version__
from trainmon.cli.attach import attach
from trainmon.cli.compare import compare
from trainmon.cli.completion import completion
from trainmon.cli.demo import demo
from trainmon.cli.doctor import doctor
from trainmon.cli.options import examples, with_debug_log
from trainmon.cli.ps import ps
from trainmon.cli.record import record
from trainmon.cli.replay import replay
from trainmon.cli.report import report
from trainmon.cli.run import run
from trainmon.cli.snapshot import snapshot
from trainmon.cli.top import top
from trainmon.errors import UserError
from trainmon.launch.bare import run_anyway

_BAD_INPUT, _INTERRUPTED = 2, 130
_STANDARD_ERROR = 2
_WATCH_OR_READ = (top, attach, snapshot, ps, doctor, record, replay, report, compare, run, demo)


@click.group(
    commands=[*map(with_debug_log, _WATCH_OR_READ), completion],
    epilog=examples("top", "snapshot 12345 -o report.html", "run -- python train.py", "demo"),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="trainmon")
def trainmon() -> None:
    """Say why a running PyTorch job is slow, on which line, and what a fix would gain."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        trainmon.main(_arguments(), prog_name="trainmon", standalone_mode=False)
    except click.UsageError as error:
        run_anyway(error.format_message())
        bare = len(sys.argv) == 1  # Then the message is the help.
        _fail(error.format_message() if bare else f"trainmon: {error.format_message()}")
    except UserError as error:
        run_anyway(str(error))
        _fail(f"trainmon: {error}")
    except click.Abort:
        sys.exit(_INTERRUPTED)


def _arguments() -> list[str]:
    """A bare `trainmon` on a terminal is `trainmon top`."""
    if sys.argv[1:]:
        return sys.argv[1:]
    from trainmon.cli.live import has_terminal

    return ["top"] if has_terminal() else []


def _fail(message: str) -> None:
    with contextlib.suppress(OSError):
        os.write(_STANDARD_ERROR, f"{message}\n".encode(errors="backslashreplace"))
    sys.exit(_BAD_INPUT)
