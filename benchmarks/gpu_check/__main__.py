"""Runs the parts within a time limit, and leaves one archive. It needs only Python itself."""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.gpu_check import wheels

_PARTS = ("facts", "healthy", "host", "card", "frameworks")
_LIMIT, _TO_WIND_UP = 540, 10
_MODULES = ("torch", "numpy", "PIL", "click", "jinja2", "msgspec", "psutil", "pynvml")
_LACKING = (
    "import importlib.util as u, sys; print(*(m for m in sys.argv[1:] if not u.find_spec(m)))"
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make test-gpu")
    parser.add_argument("parts", nargs="*", help=f"Of {', '.join(_PARTS)}, or cases. Default: all.")
    parser.add_argument("--out", type=Path, default=Path(), help="The folder for the archive.")
    parser.add_argument("--rehearse", action="store_true", help="On the CPU and NVML's stand-in.")
    options = parser.parse_args()
    deadline = time.monotonic() + _LIMIT - _TO_WIND_UP
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    name = f"trainmon-gpu-{'rehearsal-' * options.rehearse}{time.strftime('%Y%m%d-%H%M%S')}"
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        variables = wheels.environment(Path(scratch, "packages"))
        _require_packages(variables)
        (results := Path(scratch, name)).mkdir()
        command = [sys.executable, "-u", "-m", "benchmarks.gpu_check.parts", str(results)]
        command += [*["--rehearse"] * options.rehearse, *(options.parts or _PARTS)]
        try:
            return _run(command, variables, deadline)
        finally:
            if any(results.iterdir()):
                archive = shutil.make_archive(str(options.out / name), "gztar", scratch, name)
                print(f"Everything is in {archive}")


def _require_packages(variables: dict[str, str]) -> None:
    ask = [sys.executable, "-c", _LACKING, *_MODULES]
    if lacking := subprocess.check_output(ask, env=variables, text=True).split():
        sys.exit(
            f"{sys.executable} lacks {', '.join(lacking)}. PYTHON must have torch, NumPy and "
            "Pillow. For the rest, run `make gpu-wheels` where there is a network, and bring "
            f"{wheels.FOLDER.name}/ along."
        )


def _run(command: list[str], variables: dict[str, str], deadline: float) -> int:
    with subprocess.Popen(command, env=variables, cwd=wheels.REPOSITORY) as process:
        try:
            return process.wait(deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            print(f"The {_LIMIT // 60} minutes are up. Name what is left in PARTS.")
            return 1
        finally:
            process.terminate()


if __name__ == "__main__":
    sys.exit(main())
