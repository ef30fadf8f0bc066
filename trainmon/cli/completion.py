"""`trainmon completion`, and what the shell is offered."""

import click
from click.shell_completion import CompletionItem, get_completion_class

from trainmon.errors import UserError

_HOW = """\b
Add one of these to your shell's start-up file:
  eval "$(trainmon completion bash)"
  eval "$(trainmon completion zsh)"
  trainmon completion fish | source"""


@click.command(epilog=_HOW)
@click.argument("shell", type=click.Choice(("bash", "zsh", "fish")))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a script that completes commands, files and jobs' PIDs."""
    kind = get_completion_class(shell)
    if kind is None:
        raise UserError(f"This version of click cannot complete for {shell}.")
    click.echo(kind(context.find_root().command, {}, "trainmon", "_TRAINMON_COMPLETE").source())


def files(_context: object, _parameter: object, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


def pids(_context: object, _parameter: object, typed: str) -> list[CompletionItem]:
    from trainmon.probes.ranks.listing import list_jobs

    jobs = (job for job in list_jobs() if str(job.pid).startswith(typed))
    return [CompletionItem(str(job.pid), help=job.command[-60:]) for job in jobs]
