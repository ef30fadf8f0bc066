"""Holds what trainmon says of a data pipeline against timers inside the job."""

import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inside.timed import Json, Row, TimedJob

_SCRIPT = Path(__file__).resolve().parent / "jobs" / "timed_pipeline.py"
_PACKAGES = Path(__file__).resolve().parents[2] / ".accuracy" / "packages" / "bin" / "python"
_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "NO_ALBUMENTATIONS_UPDATE": "1"}
_WORKERS = {
    "own": 0,
    "torchvision_v1": 1,
    "torchvision_v2": 0,
    "albumentations": 1,
    "timm": 0,
    "hugging_face": 1,
}
_COUNTS, _LARGE = 0.01, 0.1


def stages(libraries: tuple[str, ...] = tuple(_WORKERS)) -> Iterator[Row]:
    """Stages of under 1% are left out, as their small errors would flatter the mean."""
    shares, times = [], []
    for library in libraries:
        if library != "own" and not _PACKAGES.exists():
            yield f"Stages of `{library}`", "Not run: `make accuracy` installs it", ""
            continue
        report, timers = _watched(library)
        samples, seen = timers.pop("samples"), {e["name"]: e for e in report["pipeline"] or ()}
        whole = sum(timers.values())
        timed = {name: took for name, took in timers.items() if name != "other"}
        unseen = {"share": 0.0, "ms_per_sample": None}
        own_shares = [
            seen.get(name, unseen)["share"] - took / whole
            for name, took in timed.items()
            if took / whole >= _COUNTS
        ]
        own_times = [
            abs((seen.get(name, unseen)["ms_per_sample"] or 0.0) / (1000 * took / samples) - 1)
            for name, took in timed.items()
            if took / whole > _LARGE
        ]
        shares, times = shares + own_shares, times + own_times
        where = "a worker" if _WORKERS[library] else "the trainer"
        result = f"{_rms(own_shares)}; milliseconds within {max(own_times):.0%}"
        yield f"Stages of `{library}`, in {where}", result, ""
    yield "Shares of stages, from 10 s", _rms(shares), "3 points RMS"
    within = f"{sum(each <= 0.2 for each in times)} of {len(times)} within 20%"
    result = f"{within}, the worst {max(times):.0%} off"
    yield "Milliseconds a sample, for stages over 10%", result, "Within 20%"


def _watched(library: str) -> tuple[Json, Json]:
    python = sys.executable if library == "own" else _PACKAGES
    command = [str(python), str(_SCRIPT), library, "--workers", str(_WORKERS[library])]
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "timers"), "w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | _OFFLINE, stdout=output, start_new_session=True
        )
        try:
            return TimedJob(process, Path(output.name)).snapshot()
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _rms(errors: list[float]) -> str:
    return f"{100 * math.sqrt(statistics.fmean(each**2 for each in errors)):.1f} points RMS"
