"""Turns this process into the job. It must work when the rest of trainmon cannot be imported."""

import _signal  # type: ignore[import-not-found]  # `signal` could be a file of the job's.
import errno
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

NOT_EXECUTABLE, NOT_FOUND = 126, 127
FLAGS = ("--no-source",)
WITH_A_VALUE = ("-o", "--output", "--on-finding", "--code-root", "--budget", "--debug-log")
_IGNORED_BY_PYTHON = (_signal.SIGPIPE, _signal.SIGXFSZ)


def original_environment() -> dict[str, str]:
    """As we were given it. In a C locale Python adds LC_CTYPE, and a `sitecustomize` anything."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [entry.partition("=") for entry in os.fsdecode(file.read()).split("\0")]
    except OSError:
        return dict(os.environ)
    return {name: value for name, equals, value in entries if name and equals}


def command_in(arguments: list[str]) -> list[str]:
    """Of `run`'s arguments. After an unknown option, only `--` shows where the command begins."""
    words, sure = arguments[::-1], True
    while words and words[-1].startswith("-"):
        if (word := words.pop()) == "--":
            return words[::-1]
        if word in ("-h", "--help"):
            return []
        known = word.partition("=")[0] in FLAGS + WITH_A_VALUE or word.startswith("-o")
        sure &= known
        if words and (word in WITH_A_VALUE or not (known or words[-1].startswith("-"))):
            words.pop()
    return words[::-1] if sure else []


def run_anyway(problem: str) -> None:
    """Returns only if our arguments are not those of `run` with a command."""
    if sys.argv[1:2] == ["run"] and (command := command_in(sys.argv[2:])):
        _say(f"{problem} The job runs without a recording.")
        become(command, original_environment())


def become(command: list[str], environment: dict[str, str]) -> "NoReturn":
    """As a shell would, also in how it fails."""
    try:
        for number in _IGNORED_BY_PYTHON:
            _signal.signal(number, _signal.SIG_DFL)
        _execute(command, environment)
    except OSError as error:
        _signal.signal(_signal.SIGPIPE, _signal.SIG_IGN)
        _say(f"Cannot run {command[0]}: {(error.strerror or '').lower()}.")
        os._exit(NOT_FOUND if error.errno == errno.ENOENT else NOT_EXECUTABLE)


def _execute(command: list[str], environment: dict[str, str]) -> "NoReturn":
    """`os.execvpe` would pass over a script that has no shebang."""
    name, failure = command[0], OSError(errno.ENOENT, os.strerror(errno.ENOENT))
    folders = environment.get("PATH", os.defpath).split(os.pathsep)
    for path in [name] if "/" in name else [os.path.join(f, name) for f in folders if name]:
        try:
            os.execve(path, command, environment)
        except OSError as error:
            if error.errno == errno.ENOEXEC:
                with open(path, "rb") as file:
                    if b"\0" in file.readline(80):
                        raise
                os.execve("/bin/sh", ["sh", "--", path, *command[1:]], environment)
            if error.errno not in (errno.ENOENT, errno.ENOTDIR):
                failure = error
    raise failure


def _say(message: str) -> None:
    try:  # noqa: SIM105
        os.write(2, os.fsencode(f"trainmon: {message}\n"))
    except (OSError, UnicodeError):
        pass
