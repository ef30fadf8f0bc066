"""`trainmon replay`."""

from pathlib import Path

import click

from trainmon.cli.options import code_root_option


@click.command(epilog="Example: trainmon replay night.tmon")
@click.argument("file", type=Path)
@click.option("--follow", is_flag=True, help="Start at the end, and show what is added.")
@code_root_option
def replay(file: Path, follow: bool, code_root: str | None) -> None:
    """Show a recording on the live screen.

    Space pauses, the arrows seek, + and - set the speed, and ] jumps to the next stall. Without a
    terminal it prints plain lines.
    """
    from trainmon.cli.live import watch_recording

    watch_recording(file, code_root, follow=follow)
