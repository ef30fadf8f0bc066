"""The commands that start `trainmon record -o -` on another host, or as root."""

import os
import re
import shlex
import shutil
import site
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trainmon.errors import UserError
from trainmon.sources.prefixes import name_and_secrets

NOT_FOUND = "trainmon: not found"
_HOST = re.compile(
    r"(?P<user>[^\s:@]+@)?(?:\[(?P<address>[\w:.%]+)\]|(?P<name>[\w.%+][\w.%+-]*|[\w.%]*:[\w.%]*:[\w:.%]*))"
    r"(?::(?P<pid>[0-9]{1,18}))?",
    re.ASCII,
)


class Route(NamedTuple):
    name: str
    attempts: list[list[str]]
    """The next is tried if one finds no trainmon."""
    may_prompt: bool = False
    environment: Mapping[str, str] | None = None
    secrets: tuple[str, ...] = ()
    """Pieces of the command that no message may repeat."""


class Request(NamedTuple):
    """What a collector is asked for."""

    pid: int | None
    duration: float | None
    sudo: bool
    budget: float | None = None

    def arguments(self) -> list[str]:
        """No shell needs any of them quoted, since a prefix may or may not pass them to one."""
        pid = [] if self.pid is None else [str(self.pid)]
        duration = ["--duration", f"{self.duration:f}"] if self.duration else []
        budget = ["--budget", f"{100 * self.budget:f}"] if self.budget else []
        return ["record", *pid, "-o", "-", "--collector", *duration, *budget]


def host_and_pid(text: str) -> tuple[str, int | None]:
    found = _HOST.fullmatch(text)
    if found is None or text.startswith("-"):
        raise UserError(f"--host {text!r} is not HOST, USER@HOST or HOST:PID.")
    host = (found["user"] or "") + (found["address"] or found["name"])
    return host, int(found["pid"]) if found["pid"] else None


def by_ssh(host: str, request: Request, alone: bool) -> Route:
    # Several prompts for a password would fight over the one terminal.
    options = ["-T"] if alone else ["-T", "-o", "BatchMode=yes"]
    return Route(host, [["ssh", *options, "--", host, shlex.join(searching(request))]], alone)


def by_prefix(prefix: str, request: Request, alone: bool) -> Route:
    try:
        words = shlex.split(prefix)
    except ValueError as error:
        raise UserError(f"A --via prefix cannot be split into words: {error}.") from error
    name, secrets = name_and_secrets(words)
    words += ["sudo", "-n"] * request.sudo
    ours = _own_command()
    programs = [["trainmon"], *([ours] if shlex.join(ours) == " ".join(ours) else [])]
    attempts = [[*words, *each, *request.arguments()] for each in programs]
    return Route(name, attempts, alone, secrets=secrets)


def on_this_host(name: str, request: Request) -> Route:
    command = [*_own_command(), *request.arguments()]
    if request.sudo and os.geteuid():
        # Root has another home, and so would not find what `pip install --user` put in ours.
        own_site = site.getusersitepackages()
        path = ["env", f"PYTHONPATH={own_site}"] if __file__.startswith(own_site) else []
        command = ["sudo", "--", *path, *command]
    return Route(name, [command], may_prompt=True)


def searching(request: Request, more: Sequence[str] = (), status: str = "$?") -> list[str]:
    """Clusters share homes, so our own path is tried first: a bare login seldom has it on PATH.

    The script is one line without `!` or backslashes, which csh and fish would read differently.
    """
    run = f'{"sudo -n " * request.sudo}"$t" "$@"; exit {status}'
    script = (
        'for t in "$0" "$(command -v trainmon)" "$HOME/.local/bin/trainmon"; '
        f'do if [ -x "$t" ]; then {run}; fi; done; echo "{NOT_FOUND}" >&2; false; exit {status}'
    )
    return ["sh", "-c", script, _own_script() or "", *request.arguments(), *more]


def _own_script() -> str | None:
    folders = (os.path.dirname(sys.executable), sysconfig.get_path("scripts", "posix_user"))
    return shutil.which("trainmon", path=os.pathsep.join(folders))


def _own_command() -> list[str]:
    """`-m` would put the current folder on the path, whose files must not be run as root."""
    script = _own_script()
    return [script] if script else [sys.executable, "-I", "-m", "trainmon"]
