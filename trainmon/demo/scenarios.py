"""The demo's jobs."""

from pathlib import Path
from typing import NamedTuple

JOBS_FOLDER = Path(__file__).resolve().parent / "jobs"
RECORDING = JOBS_FOLDER.with_name("slow-workers.tmon")
"""Of the default scenario. `assets/record_demo.py` makes it."""


class Scenario(NamedTuple):
    script: str
    story: str
    fix: str


DEFAULT = "slow-workers"
SCENARIOS = {
    "slow-workers": Scenario(
        "photos.py",
        "A worker blurs 1920x1080 photos at full size.",
        "The photos are shrunk first, and blurred afterwards.",
    ),
    "slow-storage": Scenario(
        "video.py",
        "Each video frame is a small pickle file, read from disk.",
        "The frames are loaded into memory once.",
    ),
    "loader-in-main": Scenario(
        "audio.py",
        "The trainer computes spectrograms itself, with num_workers=0.",
        "A worker computes them.",
    ),
    "cpu-limited": Scenario(
        "graphs.py",
        "A heavy collate function and the model share one core of a larger host.",
        "The job may use every core.",
    ),
    "host-bound": Scenario(
        "detector.py",
        "A detector pairs tokens and sums its loss in Python loops.",
        "Both loops are tensor operations.",
    ),
}
