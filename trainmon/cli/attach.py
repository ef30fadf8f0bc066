"""`trainmon attach`."""

import click

from trainmon.cli.options import code_root_option, native_option, pid_argument


@click.command(epilog="Example: trainmon attach 12345")
@pid_argument
@code_root_option
@native_option
def attach(pid: int, code_root: str | None, native: bool) -> None:
    """Watch a running job on a live screen.

    Press s to save an HTML report, ? for help and q to quit. Without a terminal it prints plain
    lines until the job ends. The job is never changed, and only a native dump pauses it.
    """
    from trainmon.cli.live import watch_live

    watch_live(pid, code_root, native)
