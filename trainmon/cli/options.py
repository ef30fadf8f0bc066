"""Arguments and options that several commands take."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from trainmon.cli.completion import files
from trainmon.errors import UserError

F = TypeVar("F", bound=Callable[..., object])

MATCHED = 1
"""The exit status for --fail-on and --fail-slower."""
FORMATS = ("text", "json", "md", "html", "speedscope", "folded", "perfetto")
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"


def share(text: str) -> float:
    match = re.fullmatch(rf"({_NUMBER})%?", text.strip())
    if match is None or float(match[1]) >= 100 or (0 < float(match[1]) < 1 and "%" not in text):
        raise click.BadParameter(f"{text!r} is not a percentage such as 10%.")
    return float(match[1]) / 100


def budget(text: str) -> float:
    match = re.fullmatch(rf"({_NUMBER})%?", text.strip())
    if match is None or not 0.5 <= float(match[1]) <= 100:
        raise click.BadParameter(f"{text!r} is not a percentage of a core from 0.5 to 100.")
    return float(match[1]) / 100


def file_or_dash(_context: object, _option: object, text: str) -> Path | None:
    return None if text == "-" else Path(text)


def pid(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text.strip()):
        raise click.BadParameter(f"{text!r} is not one process id.")
    return int(text)


def examples(*commands: str) -> str:
    """For a command's epilog."""
    return "\b\nExamples:\n" + "\n".join(f"  trainmon {each}" for each in commands)


def format_option(*formats: str) -> Callable[[F], F]:
    return click.option(
        "--format", type=click.Choice(formats), help="Default: by FILE's extension, or text."
    )


def with_debug_log(command: click.Command) -> click.Command:
    """The file is made only once the other arguments have been accepted."""
    work = command.callback
    assert work

    def logged(debug_log: Path | None, **arguments: Any) -> Any:
        if debug_log is None:
            return work(**arguments)
        import logging

        from trainmon.cli.debug_log import start

        try:
            start(debug_log, command.name)
        except UserError as error:
            if command.name != "run":
                raise
            from trainmon.cli.output import say

            say(f"trainmon: {error} The job runs without a debug log.")
        try:
            return work(**arguments)
        except Exception:
            logging.getLogger(__name__).debug("The command ended early", exc_info=True)
            raise

    command.callback = logged
    return click.option(
        "--debug-log",
        type=Path,
        metavar="FILE",
        shell_complete=files,
        help="Write trainmon's own failures, with tracebacks, to this new file.",
    )(command)


output_option = click.option(
    "-o",
    "--output",
    default="-",
    metavar="FILE",
    callback=file_or_dash,
    shell_complete=files,
    help="Write it here, not to standard output. Only an earlier report is replaced.",
)
metrics_host_option = click.option(
    "--metrics-host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Serve them on this address, and not on loopback alone.",
)
on_finding_option = click.option(
    "--on-finding",
    metavar="COMMAND",
    help="Run this shell command for each new finding, with the JSON report on its input.",
)
native_option = click.option(
    "--native",
    is_flag=True,
    help="Take one native dump, to confirm a sync. It pauses the job for a moment.",
)
budget_option = click.option(
    "--budget",
    type=budget,
    metavar="PERCENT",
    help="Of one core, in the long run. Default: 2. The first seconds take more.",
)
no_source_option = click.option(
    "--no-source", is_flag=True, help="Leave the text of the job's source files out."
)
code_root_option = click.option(
    "--code-root",
    metavar="DIR",
    shell_complete=files,
    callback=lambda _context, _option, folder: folder and os.path.abspath(folder),
    help="Count only files under DIR as your own code, even installed ones.",
)
