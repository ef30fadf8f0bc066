"""`trainmon snapshot`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from trainmon.cli.options import code_root_option, duration, native_option, pid_argument
from trainmon.errors import UserError

if TYPE_CHECKING:
    from trainmon.report.formats import Format


@click.command(epilog="Example: trainmon snapshot 12345 --duration 30s -o report.html")
@pid_argument
@click.option(
    "--duration",
    type=duration,
    default="10",
    help="How long to watch: 10 (default), 90s, 5m, 2h.",
)
@click.option(
    "--format",
    type=click.Choice(["text", "json", "html"]),
    help="Default: by FILE's extension, or text.",
)
@click.option(
    "-o",
    "--output",
    default="-",
    metavar="FILE",
    help="Write the report here, not to standard output.",
)
@code_root_option
@native_option
def snapshot(
    pid: int,
    duration: float,
    format: "Format | None",
    output: str,
    code_root: str | None,
    native: bool,
) -> None:
    """Watch a running job for a while, then write one report."""
    take_snapshot(pid, duration, format, None if output == "-" else Path(output), code_root, native)


def take_snapshot(
    pid: int,
    duration: float,
    format: "Format | None",
    output: Path | None,
    code_root: str | None,
    native: bool = False,
) -> None:
    from trainmon.cli.live import stop_on_interrupt
    from trainmon.report.formats import format_for, render
    from trainmon.report.gpu_wording import NATIVE_WARNING
    from trainmon.report.save import check_writable
    from trainmon.sources.live import LiveSource
    from trainmon.watch import Watch

    source = LiveSource(pid, duration, native)
    if output:
        check_writable(output)
    format = format or format_for(output)
    stop_on_interrupt(source)
    click.echo(f"Watching PID {source.pid} for {duration:g} s; Ctrl-C reports early.", err=True)
    if native:
        click.echo(f"{NATIVE_WARNING} It is taken at the end.", err=True)
    watch = Watch(code_root=code_root)
    for tick in source:
        watch.add(tick)
    _deliver(render(watch.report(), format), format, output)


def _deliver(content: str, format: "Format", output: Path | None) -> None:
    from trainmon.report.save import rescue, save_as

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
    click.echo(f"Saved {saved.path}", err=True)
