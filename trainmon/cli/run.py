"""`trainmon run`."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from trainmon.cli.completion import files
from trainmon.cli.options import (
    budget_option,
    code_root_option,
    examples,
    no_source_option,
    on_finding_option,
)
from trainmon.errors import UserError

if TYPE_CHECKING:
    from trainmon.sources.source import Source

_NOT_EXECUTABLE, _NOT_FOUND = 126, 127


@click.command(
    context_settings={"allow_interspersed_args": False},
    epilog=examples(
        "run -o before.tmon -- python train.py --epochs 3",
        "run -- torchrun --nproc-per-node 8 train.py",
    ),
)
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FILE",
    shell_complete=files,
    help="Default: trainmon-DATE-TIME-PID.tmon.",
)
@on_finding_option
@code_root_option
@no_source_option
@budget_option
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(
    output: Path | None,
    on_finding: str | None,
    code_root: str | None,
    no_source: bool,
    budget: float | None,
    command: tuple[str, ...],
) -> None:
    """Start a job so that it can be read without sudo, and record it.

    The job keeps its terminal, input, output, signals and exit status, and lives on if trainmon
    dies. The summary goes to standard error.
    """
    from trainmon.cli.output import say
    from trainmon.launch.admission import RECORDING
    from trainmon.launch.supervisor import end_as, supervise
    from trainmon.recording.sink import create

    if str(output) == "-":
        raise UserError("Standard output is the job's, so -o needs a file.")
    path = output or Path(f"trainmon-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.tmon")
    descriptor = create(path)

    def record(job: int, orphaned: threading.Event) -> None:
        sources = _sources(job, orphaned, no_source, budget)
        if not _record_each(sources, path, descriptor, on_finding, code_root):
            _remove_if_empty(path)
            say("trainmon: no Python trainer ran for long enough to be recorded.")

    try:
        status = supervise(command, {RECORDING: os.path.abspath(path)}, record)
    except OSError as error:
        _remove_if_empty(path)
        say(f"trainmon: Cannot run {command[0]}: {(error.strerror or '').lower()}.")
        sys.exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE)
    end_as(status)


def _remove_if_empty(path: Path) -> None:
    with contextlib.suppress(OSError):
        if path.is_file() and not path.stat().st_size:
            path.unlink()


def _sources(
    job: int, orphaned: threading.Event, no_source: bool, budget: float | None
) -> Iterator["Source"]:
    """One for each trainer that the command starts in turn."""
    from trainmon.launch.trainers import trainers_of
    from trainmon.probes import procfs
    from trainmon.probes.budget import Budget
    from trainmon.probes.target import Target
    from trainmon.sources.live import LiveSource
    from trainmon.sources.redacted import Redacted

    stat = procfs.stat(job)
    command = Target(job, stat.started if stat else 0.0)

    def goes_on() -> bool:
        return command.alive() and not orphaned.is_set()

    for pid in trainers_of(command, orphaned):
        try:
            source = LiveSource(pid, goes_on=goes_on, named=False, budget=Budget(budget))
        except UserError:
            continue  # It has just ended.
        yield Redacted(source) if no_source else source


def _record_each(
    sources: Iterator["Source"],
    first_path: Path,
    descriptor: int,
    on_finding: str | None,
    code_root: str | None,
) -> int:
    """How many it recorded."""
    from trainmon.cli.hook import Hook
    from trainmon.cli.output import say
    from trainmon.cli.session import Session, file_sink
    from trainmon.launch.admission import numbered
    from trainmon.recording.sink import FileSink

    count = 0
    for count, source in enumerate(sources, 1):
        path = numbered(first_path, count)
        try:
            sink = file_sink(path) if count > 1 else FileSink(descriptor, str(path))
        except UserError as error:
            say(f"trainmon: {error}")
            continue
        hook = Hook(on_finding, quiet=False) if on_finding else None
        session = Session(source, code_root, sink, hook, every_tick=False)
        session.record()
        say(f"\n{session.close_and_sum_up(path)}")
    return count
