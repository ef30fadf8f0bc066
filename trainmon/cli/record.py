"""`trainmon record`."""

import math
import signal
from pathlib import Path

import click

from trainmon.cli.options import (
    code_root_option,
    duration,
    file_or_dash,
    on_finding_option,
    pid_argument,
)


@click.command(epilog="Example: nohup trainmon record 12345 -o night.tmon &")
@pid_argument
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    callback=file_or_dash,
    help="A new file, or - for standard output.",
)
@click.option("--duration", type=duration, help="Stop after this long: 90s, 5m, 2h.")
@on_finding_option
@code_root_option
def record(
    pid: int,
    output: Path | None,
    duration: float | None,
    on_finding: str | None,
    code_root: str | None,
) -> None:
    """Record a running job, without a screen, until it ends."""
    from trainmon.cli.hook import Hook
    from trainmon.cli.live import stop_on_interrupt
    from trainmon.cli.output import say
    from trainmon.cli.session import Session, file_sink
    from trainmon.report import wording
    from trainmon.sources.live import LiveSource

    source = LiveSource(pid, duration or math.inf)
    hook = Hook(on_finding, quiet=False) if on_finding else None
    session = Session(source, code_root, file_sink(output), hook, every_tick=False)
    stop_on_interrupt(source)
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for ending in (signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
        signal.signal(ending, lambda *_: source.stop())
    say(f"Recording PID {source.pid} to {output or 'standard output'}; Ctrl-C stops.")
    try:
        session.record()
    finally:
        if last := session.monitor.latest:
            say(f"{last.verdict}: {wording.headline(last)}")
        session.close()
    if output:
        say(f"Saved {output}")
