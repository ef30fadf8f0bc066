"""The GPU that a case runs on: a real one, or the stand-in for NVML that the tests use."""

import contextlib
import ctypes
import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from benchmarks.accuracy.case import Case, Skipped
from tests.nvml.build import build


@functools.cache
def has_cuda() -> bool:
    check = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    return not subprocess.run([sys.executable, "-c", check], capture_output=True).returncode


@contextlib.contextmanager
def host_for(case: Case) -> Iterator[None]:
    """Sets the environment that the jobs inherit, and that trainmon's probes read."""
    if case.device == "cuda" and not has_cuda():
        raise Skipped("torch finds no CUDA device")
    if case.device == "simulated" and has_cuda():
        raise Skipped("one process cannot load both the real NVML and its stand-in")
    if case.device == "cpu":
        # Once loaded, the stand-in stays; without its state it says that there is no driver.
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        variables = {"ACCURACY_SIZES": folder}
        if case.device == "simulated":
            variables |= simulated(Path(folder), case.variables.get("SIM_GPU", ""))
        with mock.patch.dict(os.environ, variables):
            yield


def simulated(folder: Path, words: str) -> dict[str, str]:
    """Loads the stand-in, and gives the variables of such a host."""
    ctypes.CDLL(build(folder))
    return {"LD_LIBRARY_PATH": str(folder), "SIM_GPU_STATE": f"{folder}/gpu", "SIM_GPU": words}
