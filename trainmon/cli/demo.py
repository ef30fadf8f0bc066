"""`trainmon demo`."""

import click

from trainmon.cli.look import look_options
from trainmon.cli.options import examples
from trainmon.cli.place import Place
from trainmon.cli.snapshot import take_snapshot
from trainmon.demo.scenarios import DEFAULT, JOBS_FOLDER, SCENARIOS
from trainmon.schema.look import Look

_SECONDS_WITHOUT_TERMINAL = 10


@click.command(epilog=examples("demo", "demo slow-storage", "demo slow-storage --fixed"))
@click.argument(
    "scenario", type=click.Choice(list(SCENARIOS)), default=DEFAULT, metavar="[SCENARIO]"
)
@click.option("--fixed", is_flag=True, help="Run the same job with its fault repaired.")
@click.option("--list", "only_list", is_flag=True, help="List the scenarios.")
@look_options
def demo(scenario: str, fixed: bool, only_list: bool, look: Look) -> None:
    """Start a real PyTorch job with a known fault, and attach to it.

    Without a terminal it prints one snapshot. The job ends when trainmon does.
    """
    if only_list:
        for name, each in SCENARIOS.items():
            click.echo(f"{name:<16}{each.story}\n{'':<16}--fixed: {each.fix}")
        return
    from trainmon.cli.live import has_terminal, watch_live
    from trainmon.demo.launch import running

    chosen = SCENARIOS[scenario]
    click.echo(f"Starting {scenario}: {chosen.story}", err=True)
    if fixed:
        click.echo(f"Fixed: {chosen.fix}", err=True)
    # Installed, the jobs lie in site-packages and would not count as the user's code.
    code_root = str(JOBS_FOLDER)
    with running(chosen, fixed) as pid:
        if has_terminal():
            watch_live(Place(pid).open(screen=True), code_root, look)
        else:
            take_snapshot(Place(pid), _SECONDS_WITHOUT_TERMINAL, "text", None, code_root)
