"""`trainmon attach`."""

import threading
from pathlib import Path

import click

from trainmon.cli.cell import report_in_a_cell
from trainmon.cli.completion import files
from trainmon.cli.look import look_options
from trainmon.cli.options import code_root_option, examples, native_option, on_finding_option
from trainmon.cli.place import Place, place_options
from trainmon.errors import UserError
from trainmon.schema.look import Look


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

    Without a PID it lets you pick a job. Press s to save an HTML report, ? for help and q to quit.
    Without a terminal it prints plain lines until the job ends, and in a notebook's cell one
    report. The job is never changed, and only a native dump pauses it.
    """
    from trainmon.cli.live import watch_live, watch_recording
    from trainmon.cli.output import say
    from trainmon.cli.terminal import in_a_cell
    from trainmon.launch.admission import recording_in_place_of
    from trainmon.recording.sink import check_creatable

    if in_a_cell() and not (record or on_finding):
        report_in_a_cell(place, code_root, native)
        return
    if place.pid is None and not place.is_elsewhere:
        if (pid := _pick(look, everybodys=place.sudo)) is None:
            return
        place = place._replace(pid=pid)
    if record and place.slurm:
        check_creatable(record)
    source = place.open(native=native, screen=True, follows=True)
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


def _pick(look: Look, everybodys: bool) -> int | None:
    from trainmon.cli.live import has_terminal
    from trainmon.cli.signals import StopSignals
    from trainmon.probes.ranks.listing import list_jobs

    if not has_terminal():
        raise UserError("Give the job's PID, which `trainmon ps` lists: a picker needs a terminal.")
    from trainmon.tui.picker import Picker

    picker, told = Picker(lambda: list_jobs(everybodys), look), threading.Event()
    signals = StopSignals(told.set)
    pid = picker.run_until(told, mouse=look.mouse)
    signals.release()
    return None if signals.came else pid
