"""Chooses the Python that runs a demo job. After pipx or uv, trainmon's own has no torch."""

import json
import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from trainmon import pythons
from trainmon.pythons import Python, install_command, this_python

_log = logging.getLogger(__name__)
_NEEDED = {"torch": "torch", "numpy": "numpy", "PIL": "pillow"}
_OLDEST = (3, 9)  # The jobs' annotations need it.
_PATIENCE = 10.0  # Seconds. An environment on a cluster's file system is slow to start.


@cache
def demo_python() -> Python:
    """The first that has all that the jobs need, or else the best one to install it into."""
    own, with_torch = this_python(list(_NEEDED)), []
    if not _absent(own):
        return own
    for other in _on_path():
        if not _absent(other):
            return other
        if other.modules["torch"] and install_command(other, _absent(other)):
            with_torch.append(other)
    return own if own.modules["torch"] or not with_torch else with_torch[0]


def what_is_lacking() -> str | None:
    """With the command that installs it, if there is one."""
    python = demo_python()
    if not (absent := _absent(python)):
        return None
    needs = f"That needs {', '.join(absent)}"
    activate = f"activate a PyTorch environment that has {'them' if absent[1:] else 'it'}"
    if (command := install_command(python, absent)) is None:
        return f"{needs}: {activate}."
    if "torch" not in absent:
        return f"{needs}: run `{command}`."
    return f"{needs}: {activate}, or run `{command}`. torch is a download of up to about 5 GB."


def has_cuda(python: Python) -> bool:
    """Judged by torch's files: importing it would double the wait."""
    torch = python.modules["torch"]
    return bool(torch and any(Path(torch).parent.glob("lib/libtorch_cuda.*")))


def _absent(python: Python) -> list[str]:
    return [package for name, package in _NEEDED.items() if not python.modules[name]]


def _on_path() -> Iterator[Python]:
    """One for each folder, and not just the first: `uvx` puts trainmon's own in front."""
    seen = {os.path.realpath(os.path.dirname(sys.executable))}
    for folder in filter(os.path.isabs, os.get_exec_path()):
        if os.path.realpath(folder) in seen:
            continue
        seen.add(os.path.realpath(folder))
        program = shutil.which("python", path=folder) or shutil.which("python3", path=folder)
        if program and (python := _asked(program)) and tuple(python.version) >= _OLDEST:
            yield python


def _asked(program: str) -> Python | None:
    command = [program, pythons.__file__, *_NEEDED]
    try:
        answer = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE, check=True
        )
        return Python(*json.loads(answer.stdout.splitlines()[-1]))
    except (OSError, subprocess.SubprocessError, ValueError, TypeError, IndexError):
        _log.debug("%s did not describe itself", program, exc_info=True)
        return None
