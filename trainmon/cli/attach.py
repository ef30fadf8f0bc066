"""`trainmon attach`."""

from pathlib import Path

import click

from trainmon.cli.options import code_root_option, native_option, on_finding_option
from trainmon.cli.place import Place, place_options


@click.command(epilog="Example: trainmon attach 12345 --record night.tmon")
@place_options
@click.option("--record", type=Path, metavar="FILE", help="Also record to this new file.")
@on_finding_option
@code_root_option
@native_option
def attach(
    place: Place, record: Path | None, on_finding: str | None, code_root: str | None, native: bool
) -> None:
    """Watch a running job on a live screen.

    Press s to save an HTML report, ? for help and q to quit. Without a terminal it prints plain
    lines until the job ends. The job is never changed, and only a native dump pauses it.
    """
    from trainmon.cli.live import watch_live, watch_recording
    from trainmon.cli.output import say
    from trainmon.launch.admission import recording_in_place_of

    source = place.open(native=native)
    here = None if place.is_remote or record or on_finding else place.pid
    if here and (path := recording_in_place_of(here)):
        say(f"The job's stacks may not be read, so this follows its recording, {path}.")
        watch_recording(path, code_root, follow=True)
    else:
        watch_live(source, code_root, native=native, record=record, on_finding=on_finding)
