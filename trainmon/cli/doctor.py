"""`trainmon doctor`."""

import click

from trainmon.cli.completion import pids
from trainmon.cli.options import examples, pid


@click.command(epilog=examples("doctor", "doctor 12345"))
@click.argument("pid", type=pid, required=False, shell_complete=pids)
@click.option("--format", type=click.Choice(("text", "json")), default="text")
def doctor(pid: int | None, format: str) -> None:
    """Say what can be read here or of one job, why not, and the fix."""
    from trainmon.cli.output import deliver, terminal_for
    from trainmon.probes.checkup import check_up
    from trainmon.render.formats import as_json
    from trainmon.render.layout import Layout
    from trainmon.schema.checkup import Checkup

    checks, lines = list(check_up(pid)), []
    wrap = Layout(terminal_for(None)).wrap
    for each in checks:
        lines.append(wrap(each.summary, lead := f"{'ok' if each.ok else 'NO'}  {each.name:<11}"))
        lines += [f"{'Run: ':>{len(lead)}}{each.command}"] * bool(each.command)
    text = as_json(Checkup(checks=checks)) if format == "json" else "\n".join(lines) + "\n"
    deliver(text, format, None)
