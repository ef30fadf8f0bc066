"""`trainmon replay`."""

from pathlib import Path

import click

from trainmon.cli.completion import files
from trainmon.cli.look import look_options
from trainmon.cli.options import code_root_option, examples, no_source_option
from trainmon.schema.look import Look


@click.command(epilog=examples("replay night.tmon", "replay night.tmon --follow"))
@click.argument("file", type=Path, shell_complete=files)
@click.option("--follow", is_flag=True, help="Start at the end, and show what is added.")
@code_root_option
@no_source_option
@look_options
def replay(file: Path, follow: bool, code_root: str | None, no_source: bool, look: Look) -> None:
    """Show a recording on the live screen.

    Space pauses, the arrows seek, + and - set the speed, and ] jumps to the next stall. Without a
    terminal it prints plain lines. FILE may be - for standard input.
    """
    from trainmon.cli.live import watch_recording

    watch_recording(file, code_root, look, follow=follow, no_source=no_source)
