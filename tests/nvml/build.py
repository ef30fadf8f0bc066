"""Compiles the stand-ins for NVML and, for a given torch, for CUDA."""

import fcntl
import functools
import hashlib
import os
import subprocess
from pathlib import Path

_NAME = "libnvidia-ml.so.1"
_SOURCES = Path(__file__).resolve().parent
_FIND_TORCH = "import importlib.util as util; print(util.find_spec('torch').origin)"


def build(folder):
    flags = ["-shared", "-fPIC", "-O2", "-Wall", "-Werror", f"-Wl,-soname,{_NAME}"]
    sources = sorted(_SOURCES.glob("*.c"))
    subprocess.run(["cc", *flags, "-o", folder / _NAME, *sources], check=True)
    return folder / _NAME


@functools.cache
def shared_nvml():
    """One build for all checkouts with these sources."""
    return _cached(_NAME, _SOURCES.glob("*.[ch]"), lambda path: build(path.parent))


@functools.cache
def shared_cuda(python):
    """For the torch of that interpreter. The first build takes half a minute."""
    origin = subprocess.check_output([python, "-c", _FIND_TORCH], text=True)
    torch = Path(origin.strip()).parent
    flags = ["-shared", "-fPIC", "-O1", "-DNDEBUG", "-std=c++20", "-Wall", "-isystem"]
    libraries = [f"-L{torch}/lib", "-ltorch_cpu", "-lc10", shared_nvml()]

    def compile_to(path):
        source = _SOURCES / "cuda" / "operators.cpp"
        subprocess.run(
            ["c++", *flags, torch / "include", "-o", path, source, *libraries], check=True
        )

    inputs = [*_SOURCES.glob("cuda/*.h"), *_SOURCES.glob("cuda/*.cpp"), _SOURCES / "host.h"]
    return _cached("libsimulated-cuda.so", [*inputs, torch / "version.py"], compile_to)


def _cached(name, inputs, make):
    digest = hashlib.sha256(b"".join(sorted(path.read_bytes() for path in inputs))).hexdigest()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "trainmon-tests" / digest[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "built").exists():
            make(folder / name)
            (folder / "built").touch()
    return folder / name
