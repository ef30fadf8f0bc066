"""`trainmon report`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from trainmon.cli.completion import files
from trainmon.cli.options import (
    FORMATS,
    code_root_option,
    examples,
    format_option,
    no_source_option,
    output_option,
)
from trainmon.cli.times import moment

if TYPE_CHECKING:
    from trainmon.render.formats import Format
    from trainmon.replay.moments import Moment


@click.command(
    epilog=examples(
        "report night.tmon --from 03:00 --to 03:10 -o stall.html",
        "report night.tmon --from -5m --format perfetto -o trace.json",
    )
)
@click.argument("file", type=Path, shell_complete=files)
@click.option(
    "--from",
    "start",
    type=moment,
    metavar="WHEN",
    help="After the start (90s, 2h05m), before the end (-10m), or a local time (03:00).",
)
@click.option("--to", "end", type=moment, metavar="WHEN", help="As for --from.")
@format_option(*FORMATS)
@output_option
@code_root_option
@no_source_option
def report(
    file: Path,
    start: "Moment | None",
    end: "Moment | None",
    format: "Format | None",
    output: Path | None,
    code_root: str | None,
    no_source: bool,
) -> None:
    """Write a report from a recording.

    FILE may also be a saved JSON report, to get it in another format, or - for standard
    input.
    """
    from trainmon.cli.output import deliver, refuse_to_replace, terminal_for
    from trainmon.render.formats import format_for, render
    from trainmon.render.save import check_writable
    from trainmon.replay.files import load_report, reading
    from trainmon.schema.redaction import without_source

    refuse_to_replace(output, file)
    if output:
        check_writable(output)
    format = format or format_for(output)
    with reading(file):
        loaded = load_report(file, start, end, code_root)
        shown = without_source(loaded) if no_source else loaded
        content = render(shown, format, terminal_for(output))
    deliver(content, format, output)
