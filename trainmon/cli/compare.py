"""`trainmon compare`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from trainmon.cli.completion import files
from trainmon.cli.options import MATCHED, examples, format_option, output_option, share
from trainmon.errors import UserError

if TYPE_CHECKING:
    from trainmon.render.formats import Format


@click.command(
    epilog=examples(
        "compare before.tmon after.tmon", "compare main.json branch.json --fail-slower 10%"
    )
)
@click.argument("before", type=Path, shell_complete=files)
@click.argument("after", type=Path, shell_complete=files)
@format_option("text", "md", "json")
@output_option
@click.option(
    "--fail-slower",
    type=share,
    metavar="PERCENT",
    help="Exit with 1 if AFTER clearly has this much fewer samples a second, or else steps.",
)
def compare(
    before: Path,
    after: Path,
    format: "Format | None",
    output: Path | None,
    fail_slower: float | None,
) -> None:
    """Say what changed between two recordings or JSON reports."""
    from trainmon.cli.output import deliver, refuse_to_replace, terminal_for
    from trainmon.recording.stores import STANDARD_INPUT
    from trainmon.render.comparison import render_comparison
    from trainmon.render.formats import format_for
    from trainmon.render.save import check_writable
    from trainmon.replay import compare as review
    from trainmon.replay.files import load_report

    if before == after == STANDARD_INPUT:
        raise UserError("Only one of BEFORE and AFTER can be standard input.")
    refuse_to_replace(output, before, after)
    if output:
        check_writable(output)
    format = format or format_for(output)
    if format not in ("text", "md", "json"):
        name = "HTML" if format == "html" else format
        raise UserError(f"A comparison has no {name} form: use text, md or json.")
    result = review.compare(load_report(before), load_report(after), (str(before), str(after)))
    deliver(render_comparison(result, format, terminal_for(output)), format, output)
    if fail_slower is not None:
        if (slower := review.is_slower(result, fail_slower)) is None:
            raise UserError("--fail-slower needs the step rate of both runs.")
        sys.exit(MATCHED if slower else 0)
