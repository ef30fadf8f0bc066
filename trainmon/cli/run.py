"""`trainmon run`."""

import os
import threading
import time
from pathlib import Path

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


@click.command(
    context_settings={"allow_interspersed_args": False},
    epilog=examples(
        "run -o before.tmon -- python train.py --epochs 3",
        "run -- torchrun --nproc-per-node 8 train.py",
        "run -- srun python train.py",
    ),
)
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FILE",
    shell_complete=files,
    help="If it exists, the next free name is taken. Default: trainmon-DATE-TIME-PID.tmon.",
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
    dies. If it cannot be recorded, it runs all the same. The summary goes to standard error.
    """
    from trainmon.cli.output import say
    from trainmon.launch.descriptors import reserve_closed
    from trainmon.launch.files import create_free
    from trainmon.launch.supervisor import supervise

    if str(output) == "-":
        raise UserError("Standard output is the job's, so -o needs a file.")
    reserve_closed()
    path = output or Path(f"trainmon-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.tmon")
    file = create_free(path)
    if file.path != path:
        say(f"trainmon: {path} exists already, so this records to {file.path}.")

    def record(job: int, orphaned: threading.Event) -> None:
        try:
            from trainmon.cli.deadline import start_deadline_once
            from trainmon.cli.recorder import Recorder

            start_deadline_once(orphaned)
            Recorder(on_finding, code_root, no_source, budget).record(job, file, orphaned)
        finally:
            file.remove_if_empty()

    try:
        supervise(list(command), file, record)
    except BaseException:
        file.remove_if_empty()
        raise
