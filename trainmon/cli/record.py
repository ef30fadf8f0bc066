"""`trainmon record`."""

from pathlib import Path

import click

from trainmon.cli.completion import files
from trainmon.cli.options import code_root_option, examples, metrics_host_option, on_finding_option
from trainmon.cli.place import Place, place_options
from trainmon.cli.times import duration
from trainmon.errors import UserError


@click.command(
    epilog=examples("record 12345 -o night.tmon", "record --slurm 4711 --metrics-port 9400")
)
@place_options
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    shell_complete=files,
    help="A new file, or - for standard output.",
)
@click.option("--duration", type=duration, help="Stop after this long: 90s, 5min, 1h30.")
@click.option(
    "--metrics-port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="Serve Prometheus metrics on this port. Then -o may be left out.",
)
@metrics_host_option
@on_finding_option
@code_root_option
@click.option("--collector", is_flag=True, hidden=True)
@click.option("--in-slurm-job", hidden=True)
@click.option("--resume", hidden=True)
@click.option("--stand-in", hidden=True)
def record(
    place: Place,
    output: str | None,
    duration: float | None,
    metrics_port: int | None,
    metrics_host: str,
    on_finding: str | None,
    code_root: str | None,
    collector: bool,
    in_slurm_job: str | None,
    resume: str | None,
    stand_in: str | None,
) -> None:
    """Record a running job, without a screen, until it ends.

    A Slurm job is waited for while it is pending, and followed through every requeue. A lost
    connection is made again. The exit status is 2 if a node's readings stop early.
    """
    if collector:
        from trainmon.cli.collect import collect

        collect(place.pid, duration, in_slurm_job, place.budget, resume, stand_in)
        return
    if output is None and metrics_port is None:
        raise UserError("Give -o FILE, or --metrics-port N.")
    from trainmon.cli.output import say
    from trainmon.cli.signals import StopSignals
    from trainmon.recording.sink import check_creatable
    from trainmon.render import wording
    from trainmon.session.hook import Hook
    from trainmon.session.outages import cut_short
    from trainmon.session.session import Session, file_sink

    session: Session | None = None
    exporter = None
    if metrics_port is not None:
        from trainmon.cli.metrics import Exporter

        exporter = Exporter(
            metrics_host, metrics_port, lambda: session.monitor.latest if session else None
        )
    if place.slurm and output not in (None, "-"):
        check_creatable(Path(output))
    source = place.open(duration, follows=True)
    sink = None if output is None else file_sink(None if output == "-" else Path(output))
    signals = StopSignals(source.stop)
    hook = Hook(on_finding, quiet=False) if on_finding else None
    session = Session(source, code_root, sink, hook, every_tick=False)
    doing = f"Recording {source.name} to {sink.name}" if sink else f"Watching {source.name}"
    say(f"{doing}; Ctrl-C stops.")
    if exporter:
        say(f"Metrics are at {exporter.url}")
    try:
        session.record(say)
    finally:
        try:
            session.close()  # First, since a stalled terminal may hold up what we say.
        finally:
            if last := session.monitor.latest:
                say(f"{last.verdict}: {wording.headline(last)}")
                if last.ending and last.ending.slurm_state:
                    say(last.ending.summary)
    if output not in (None, "-"):
        say(f"Saved {output}")
    if exporter and last and last.verdict == "crashed":
        say("The metrics stay up until the crash has been scraped; Ctrl-C stops.")
        exporter.await_scrape(lambda: signals.came)
    if reason := cut_short(session.last):
        raise UserError(reason)
