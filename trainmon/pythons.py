"""What a Python environment has, and the command that installs into it.

Another Python describes itself by running this file, so it imports only the standard library.
"""

from __future__ import annotations

import importlib.util
import json
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Python(NamedTuple):
    executable: str
    version: Sequence[int]
    modules: dict[str, str | None]
    """Those that were asked for, each with its file, or None if it is absent."""
    has_pip: bool
    is_the_systems: bool
    """Then pip and uv refuse to install into it."""
    pipx_name: str | None


def this_python(modules: Sequence[str] = ()) -> Python:
    """The modules are not imported, which takes seconds for torch."""
    specs = {name: importlib.util.find_spec(name) for name in modules}
    is_managed = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED").exists()
    prefix = Path(sys.prefix)
    return Python(
        executable=sys.executable,
        version=sys.version_info[:2],
        modules={name: spec.origin if spec else None for name, spec in specs.items()},
        has_pip=importlib.util.find_spec("pip") is not None,
        is_the_systems=is_managed and sys.prefix == sys.base_prefix,
        pipx_name=prefix.name if (prefix / "pipx_metadata.json").exists() else None,
    )


def install_command(python: Python, packages: Sequence[str], upgrade: bool = False) -> str | None:
    """None if no installer is at hand: uv makes environments without pip."""
    if python.is_the_systems:
        return None
    options = ["--upgrade"] * upgrade
    if python.has_pip:
        installer = [python.executable, "-m", "pip", "install", *options]
    elif python.pipx_name and shutil.which("pipx"):
        installer = ["pipx", "inject", *["--force"] * upgrade, python.pipx_name]
    elif shutil.which("uv"):
        installer = ["uv", "pip", "install", "--python", python.executable, *options]
    else:
        return None
    return shlex.join([*installer, *packages])


if __name__ == "__main__":
    print(json.dumps(this_python(sys.argv[1:])))
