"""`trainmon attach`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from trainmon.cli.cell import report_in_a_cell
from trainmon.cli.completion import files
from trainmon.cli.look import look_options
from trainmon.cli.options import code_root_option, examples, native_option, on_finding_option
from trainmon.cli.place import Place, place_options
from trainmon.errors import UserError
from trainmon.schema.look import Look

if TYPE_CHECKING:
    from trainmon.sources.source import Source


@click.command(epilog=examples("attach", "attach 12345 --record night.tmon", "attach --slurm 4711"))
@place_options
@click.option(
    "--record",
    type=Path,
    metavar="FILE",
    shell_complete=files,
    help="Also record to this new file.",
)
@on_finding_option
@code_root_option
@native_option
@look_options
def attach(
    place: Place,
    record: Path | None,
    on_finding: str | None,
    code_root: str | None,
    native: bool,
    look: Look,
) -> None:
    """Watch a running job on a live screen.

    Without a PID it begins with `top`. Press s to save an HTML report, ? for help and q to quit.
    Without a terminal it prints plain lines until the job ends, and in a notebook's cell one
    report. The job is never changed, and only a native dump pauses it.
    """
    from trainmon.cli.live import has_terminal
    from trainmon.cli.terminal import in_a_cell
    from trainmon.recording.sink import check_creatable

    if in_a_cell() and not (record or on_finding):
        report_in_a_cell(place, code_root, native)
        return
    if record and place.slurm:
        check_creatable(record)
    watch = partial(
        watch_job, record=record, on_finding=on_finding, code_root=code_root, native=native
    )
    if place.pid is not None or place.is_elsewhere:
        watch(place, place.open(native=native, screen=True, follows=True), look)
        return
    from trainmon.cli.browse import browse

    if not has_terminal():
        raise UserError(
            "Give the job's PID, which `trainmon ps` lists: the table needs a terminal."
        )
    browse(place, look, watch, native, comes_back=record is None)


def watch_job(
    place: Place,
    source: "Source",
    look: Look,
    record: Path | None = None,
    on_finding: str | None = None,
    code_root: str | None = None,
    native: bool = False,
) -> None:
    from trainmon.cli.live import watch_live, watch_recording
    from trainmon.cli.output import say
    from trainmon.launch.admission import recording_in_place_of

    here = None if place.is_remote else place.pid
    if here and not (record or on_finding) and (path := recording_in_place_of(here)):
        say(f"The job's stacks may not be read, so this follows its recording, {path}.")
        watch_recording(
            path, code_root, look, follow=True, no_source=place.no_source, local_pid=here
        )
    else:
        watch_live(
            source,
            code_root,
            look,
            local_pid=here,
            native=native,
            record=record,
            on_finding=on_finding,
        )
