"""The commands that start `trainmon record -o -` on another host, or as root."""

import os
import re
import shlex
import shutil
import site
import sys
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from trainmon.errors import UserError
from trainmon.sources.prefixes import name_and_secrets

NOT_FOUND = "trainmon: not found"
RESUME, JOB_GONE = "--resume", "The job that was watched has ended."
STAY_DENSE, WAIT = b"d", b"w"
"""Asked on a collector's input, which earlier versions ignore. They would refuse an option."""
# An ssh before 7.6 does not know RemoteCommand, and a later one refuses ours beside it.
_SSH = ("ssh", "-T", "-o", "IgnoreUnknown=*", "-o", "RemoteCommand=none")
_HOST = re.compile(
    r"(?P<user>[^\s:@]+@)?(?:\[(?P<address>[\w:.%]+)\]|(?P<name>[\w.%+][\w.%+-]*|[\w.%]*:[\w.%]*:[\w:.%]*))"
    r"(?::(?P<pid>[0-9]{1,18}))?",
    re.ASCII,
)


class Sighting(NamedTuple):
    """The job as last seen. A process that started later only has the same PID."""

    pids: tuple[int, ...]
    wall_time: float
    """On its own host's clock."""

    def __str__(self) -> str:
        return f"{','.join(map(str, dict.fromkeys(self.pids)))}@{self.wall_time:.3f}"

    @classmethod
    def parse(cls, text: str) -> "Sighting":
        pids, _, wall_time = text.partition("@")
        return cls(tuple(map(int, pids.split(","))), float(wall_time))


class Route(NamedTuple):
    name: str
    attempts: list[list[str]]
    """The next is tried if one finds no trainmon."""
    may_prompt: bool = False
    environment: Mapping[str, str] | None = None
    secrets: tuple[str, ...] = ()
    """Pieces of the command that no message may repeat."""
    resume: Callable[[Sighting, float | None], "Route"] | None = None
    """The route back to the same job, for the seconds that are left. It never prompts."""
    may_be_cut: bool = True
    """Its command may be ended when it has long been silent."""
    explanations: tuple[tuple[re.Pattern[str], str], ...] = ()
    """Better words for some of its errors."""
    dense: bool = False
    waits: bool = False
    """Its collector waits for a trainer, however long that takes."""


class Request(NamedTuple):
    """What a collector is asked for."""

    pid: int | None
    duration: float | None
    sudo: bool
    budget: float | None = None
    resumes: Sighting | None = None
    dense: bool = False
    every_job: bool = False
    """It is to send the tables of `top`, and not one job's recording."""

    def arguments(self) -> list[str]:
        """No shell needs any of them quoted, since a prefix may or may not pass them to one."""
        pid = [] if self.pid is None else [str(self.pid)]
        duration = ["--duration", f"{self.duration:f}"] if self.duration else []
        budget = ["--budget", f"{100 * self.budget:f}"] if self.budget else []
        if self.every_job:
            return ["top", "--collector", *budget]
        resume = [RESUME, str(self.resumes)] if self.resumes else []
        return ["record", *pid, "-o", "-", "--collector", *duration, *budget, *resume]


def resumable(route_for: Callable[[Request], Route], request: Request) -> Route:
    def resume(seen: Sighting, seconds: float | None) -> Route:
        seen = seen._replace(pids=(request.pid, *seen.pids)) if request.pid else seen
        route = route_for(request._replace(pid=None, duration=seconds, resumes=seen))
        # ssh, also as a jump host's client or inside a prefix, would ask through a window.
        environment = {**(route.environment or os.environ), "SSH_ASKPASS_REQUIRE": "never"}
        return route._replace(may_prompt=False, environment=environment, dense=request.dense)

    return route_for(request)._replace(resume=resume, dense=request.dense)


def hosts_in(lists: Sequence[str]) -> list[tuple[str, int | None]]:
    """Each text is one host, or several with commas between them."""
    parts = ([part.strip() for part in text.split(",") if part.strip()] or [text] for text in lists)
    return list(dict.fromkeys(host_and_pid(part) for each in parts for part in each))


def host_and_pid(text: str) -> tuple[str, int | None]:
    found = _HOST.fullmatch(text)
    if found is None or text.startswith("-"):
        raise UserError(f"--host {text!r} is not HOST, USER@HOST or HOST:PID.")
    host = (found["user"] or "") + (found["address"] or found["name"])
    return host, int(found["pid"]) if found["pid"] else None


def by_ssh(host: str, request: Request, alone: bool) -> Route:
    return resumable(partial(_ssh, host, alone), request)


def _ssh(host: str, alone: bool, request: Request) -> Route:
    # Several prompts for a password would fight over the one terminal.
    options = [] if alone and not request.resumes else ["-o", "BatchMode=yes"]
    return Route(host, [[*_SSH, *options, "--", host, shlex.join(searching(request))]], alone)


def by_prefix(prefix: str, request: Request, alone: bool) -> Route:
    return resumable(partial(_prefixed, prefix, alone), request)


def _prefixed(prefix: str, alone: bool, request: Request) -> Route:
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
    return Route(name, [command], may_prompt=True, dense=request.dense)


def searching(
    request: Request, more: Sequence[str] = (), status: str = "$?", at_first: str = ""
) -> list[str]:
    """Clusters share homes, so our own path is tried first: a bare login seldom has it on PATH.

    The script is one line without `!` or backslashes, which csh and fish would read differently.
    """
    run = f'{"sudo -n " * request.sudo}"$t" "$@"; exit {status}'
    script = (
        'for t in "$0" "$(command -v trainmon)" "$HOME/.local/bin/trainmon"; '
        f'do if [ -x "$t" ]; then {run}; fi; done; echo "{NOT_FOUND}" >&2; false; exit {status}'
    )
    return ["sh", "-c", at_first + script, _own_script() or "", *request.arguments(), *more]


def _own_script() -> str | None:
    folders = (os.path.dirname(sys.executable), sysconfig.get_path("scripts", "posix_user"))
    return shutil.which("trainmon", path=os.pathsep.join(folders))


def _own_command() -> list[str]:
    """`-m` would put the current folder on the path, whose files must not be run as root."""
    script = _own_script()
    return [script] if script else [sys.executable, "-I", "-m", "trainmon"]
