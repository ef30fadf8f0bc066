"""`trainmon demo`."""

import sys

import click

from trainmon.cli.look import look_options
from trainmon.cli.options import examples
from trainmon.cli.place import Place
from trainmon.cli.snapshot import take_snapshot
from trainmon.demo.scenarios import DEFAULT, JOBS_FOLDER, RECORDING, SCENARIOS
from trainmon.errors import UserError
from trainmon.schema.look import Look

_SECONDS_WITHOUT_TERMINAL = 10
_REPLAY_FROM = 12.0
"""By then the screen has a verdict and charts."""


@click.command(epilog=examples("demo", "demo slow-storage", "demo slow-storage --fixed"))
@click.argument(
    "scenario", type=click.Choice(list(SCENARIOS)), default=DEFAULT, metavar="[SCENARIO]"
)
@click.option("--fixed", is_flag=True, help="Run the same job with its fault repaired.")
@click.option("--replay", is_flag=True, help="Show a recording of it. The default without torch.")
@click.option("--list", "only_list", is_flag=True, help="List the scenarios.")
@look_options
def demo(scenario: str, fixed: bool, replay: bool, only_list: bool, look: Look) -> None:
    """Start a real PyTorch job with a known fault, and attach to it.

    Without a terminal it prints one snapshot. The job ends when trainmon does. If trainmon was
    installed without torch, the job runs on the first Python on PATH that has it.
    """
    if only_list:
        for name, each in SCENARIOS.items():
            click.echo(f"{name:<16}{each.story}\n{'':<16}--fixed: {each.fix}")
        return
    from trainmon.cli.live import has_terminal, watch_live
    from trainmon.cli.signals import unwinding
    from trainmon.demo.interpreter import demo_python, what_is_lacking
    from trainmon.demo.launch import running

    is_recorded, lack = scenario == DEFAULT and not fixed, what_is_lacking()
    if replay and not is_recorded:
        raise UserError(f"Only {DEFAULT}, without --fixed, has a recording.")
    if is_recorded and (replay or lack):
        _replay(lack, look)
        return
    chosen = SCENARIOS[scenario]
    click.echo(f"Starting {scenario}: {chosen.story}", err=True)
    if not lack and (python := demo_python().executable) != sys.executable:
        click.echo(f"It runs on {python}, which has torch.", err=True)
    if fixed:
        click.echo(f"Fixed: {chosen.fix}", err=True)
    # Installed, the jobs lie in site-packages and would not count as the user's code.
    code_root = str(JOBS_FOLDER)
    with unwinding(), running(chosen, fixed) as pid:
        if has_terminal():
            watch_live(Place(pid).open(screen=True), code_root, look, local_pid=pid)
        else:
            take_snapshot(Place(pid), _SECONDS_WITHOUT_TERMINAL, "text", None, code_root)


def _replay(lack: str | None, look: Look) -> None:
    from trainmon.cli.live import has_terminal, print_last_words, show_screen
    from trainmon.cli.output import say, terminal_for
    from trainmon.recording.reader import Recording
    from trainmon.render.text import render_text
    from trainmon.replay.feed import Feed
    from trainmon.replay.files import load_report, reading
    from trainmon.replay.player import Player

    label = f"This is a replay of a job that was recorded on another machine: {DEFAULT}."
    if has_terminal():
        with reading(RECORDING):
            player = Player(Recording.open(RECORDING), None)
        player.label = "Replay of a recorded job"
        player.seek(player.recording.header.began + _REPLAY_FROM)
        show_screen(Feed(lambda: player), look)
        print_last_words(label)
    else:
        text = render_text(load_report(RECORDING), terminal_for(None))
        click.echo(f"{label}\n\n{text}", nl=False)
    if lack:
        say(f"The demo can also run that job here. {lack}")
