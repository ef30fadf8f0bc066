"""The hardware's name and the versions that a bug report needs."""

import os
import re
from collections.abc import Collection
from functools import cache

from trainmon.probes.linux import procfs
from trainmon.probes.masking.patterns import printable

_PYTHON = re.compile(r"python(3\.\d+t?)(?:\.so[^/]*)?(?: \(deleted\))?$")
_EXTENSION = re.compile(r"(.*/torch)/_C\.[^/]*so$")
"""Conda keeps libtorch outside the package, but not this."""


@cache
def cpu_model() -> str | None:
    return _found(r"(?m)^model name\s*: (.{1,80})", procfs.read("/proc/cpuinfo"))


@cache
def kernel() -> str:
    return printable(f"{os.uname().release} {os.uname().machine}")


def python_version(mapped: Collection[str]) -> str | None:
    return next((found[1] for path in mapped if (found := _PYTHON.search(path))), None)


def torch_versions(pid: int, mapped: Collection[str]) -> tuple[str | None, str | None]:
    """Its own, and that of the CUDA that it was built for. Not if it was upgraded meanwhile."""
    folder = next((found[1] for path in mapped if (found := _EXTENSION.match(path))), None)
    path = f"/proc/{pid}/root{folder}/version.py"
    text = procfs.read(path) if folder and os.path.isfile(path) else None
    version = r"""(?m)^{}\b[^=\n]*= ['"]([\w.+-]{{1,40}})"""
    return _found(version.format("__version__"), text), _found(version.format("cuda"), text)


def _found(pattern: str, text: str | None) -> str | None:
    found = re.search(pattern, text or "")
    return printable(found[1]) if found else None
