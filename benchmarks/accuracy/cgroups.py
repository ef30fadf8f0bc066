"""Cgroups for the cases that need a limit. Each is made under our own, whose limits still hold."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.accuracy.case import Skipped

ROOT = Path("/sys/fs/cgroup")
_PERIOD = 100_000
_LIMIT_FILES = {
    "cpu": ("cpu.cfs_quota_us", "cpu.max"),
    "memory": ("memory.limit_in_bytes", "memory.max"),
}


@contextlib.contextmanager
def new_group(controller: str) -> Iterator[Path]:
    group = _own_group(controller) / f"trainmon-accuracy-{os.getpid()}"
    try:
        group.mkdir()
    except OSError as error:
        raise Skipped(f"cannot create a {controller} cgroup: {error.strerror}") from error
    try:
        if not any((group / name).exists() for name in _LIMIT_FILES[controller]):
            raise Skipped(f"the {controller} controller is not delegated to this cgroup")
        yield group
    finally:
        deadline = time.monotonic() + 10
        while (group / "cgroup.procs").read_text() and time.monotonic() < deadline:
            time.sleep(0.05)
        group.rmdir()


def join(group: Path) -> None:
    (group / "cgroup.procs").write_text(str(os.getpid()))


def limit_cpu(group: Path, cores: float) -> None:
    quota = round(cores * _PERIOD)
    if (group / "cpu.max").exists():
        (group / "cpu.max").write_text(f"{quota} {_PERIOD}")
    else:
        (group / "cpu.cfs_period_us").write_text(str(_PERIOD))
        (group / "cpu.cfs_quota_us").write_text(str(quota))


def limit_memory(group: Path, headroom: int) -> None:
    version_2 = (group / "memory.max").exists()
    used = int((group / ("memory.current" if version_2 else "memory.usage_in_bytes")).read_text())
    (group / _LIMIT_FILES["memory"][version_2]).write_text(str(used + headroom))


def _own_group(controller: str) -> Path:
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    paths = {name: path.lstrip("/") for _, names, path in rows for name in names.split(",")}
    if controller in paths:
        return ROOT / controller / paths[controller]
    return ROOT / paths.get("", "")
