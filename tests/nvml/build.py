"""Compiles the stand-in for NVML."""

import subprocess
from pathlib import Path

_NAME = "libnvidia-ml.so.1"


def build(folder):
    flags = ["-shared", "-fPIC", "-O2", "-Wall", "-Werror", f"-Wl,-soname,{_NAME}"]
    sources = sorted(Path(__file__).parent.glob("*.c"))
    subprocess.run(["cc", *flags, "-o", folder / _NAME, *sources], check=True)
    return folder / _NAME
