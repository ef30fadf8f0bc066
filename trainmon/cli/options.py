"""Arguments and options that several commands take."""

import os
import re

import click

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600}


def duration(text: str) -> float:
    match = re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)([smh]?)", text.strip())
    if match is None or not float(match[1]):
        raise click.BadParameter(f"{text!r} is not a duration such as 10, 90s, 5m or 2h.")
    return float(match[1]) * _SECONDS_IN[match[2]]


def pid(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text.strip()):
        raise click.BadParameter(f"{text!r} is not one process id.")
    return int(text)


pid_argument = click.argument("pid", type=pid)
native_option = click.option(
    "--native",
    is_flag=True,
    help="Take one native dump, to confirm a sync. It pauses the job for a moment.",
)
code_root_option = click.option(
    "--code-root",
    metavar="DIR",
    callback=lambda _context, _option, folder: folder and os.path.abspath(folder),
    help="Count only files under DIR as your own code, even installed ones.",
)
