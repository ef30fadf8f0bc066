"""`trainmon attach`."""

import click

from trainmon.cli.options import code_root_option, pid_argument


@click.command(epilog="Example: trainmon attach 12345")
@pid_argument
@code_root_option
def attach(pid: int, code_root: str | None) -> None:
    """Watch a running job on a live screen.

    Press s to save an HTML report, ? for help and q to quit. Without a terminal it prints plain
    lines until the job ends. The job is never paused or changed.
    """
    from trainmon.cli.live import watch_live

    watch_live(pid, code_root)
