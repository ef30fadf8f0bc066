"""What is kept of each run: its measured gain, and a capture that can be retaken without it."""

import lzma
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from benchmarks.accuracy.score import Mark
from benchmarks.accuracy.timeline import TimedCall
from trainmon.schema.report import Action
from trainmon.schema.round import Round
from trainmon.schema.tick import Tick

CAPTURES = Path(__file__).resolve().parent / "captures"
GAINS = Path(__file__).resolve().parent / "gains.json"
FOLLOWED = Path(__file__).resolve().parent / "followed.json"
FIRST_TRIES = Path(__file__).resolve().parent / "first_tries.json"
PROGRAM = "/program"
"""Stands for the program's checkout in a capture."""
FAULTY_FROM, HEALTHY_BELOW = 1.2, 1.1
"""Gains. The gap keeps the noise of a measurement from turning one class into the other."""

Health = Literal["faulty", "between", "healthy"]


class Measurement(Struct, frozen=True):
    gain: float
    """The twin's step rate over the job's, both unwatched."""
    cycle_seconds: float
    outside_cores: float

    @property
    def health(self) -> Health:
        if self.gain >= FAULTY_FROM:
            return "faulty"
        return "healthy" if self.gain < HEALTHY_BELOW else "between"


class Followed(Struct, frozen=True, kw_only=True):
    """An action, and what a twin that did just that gained."""

    kind: str
    """That of its finding."""
    action: Action
    gain: float
    how: Literal["timed", "composed", "reused"]
    """Over whole cycles; from the steps between the twin's pauses; or the fixed twin's gain."""
    outside_cores: float


class FirstTry(Struct, frozen=True, kw_only=True):
    """The marks that a run got before any rule was mended on it."""

    health: Health
    verdict: str
    cause: Mark
    line: Mark | None
    rate: Mark
    action_gain: float | None
    right: bool


class Truth(Struct, frozen=True, kw_only=True):
    """What the timers found over the window that was watched."""

    seconds: float
    backwards_per_second: float
    phases: dict[str, float]
    calls: list[TimedCall]
    outside_cores: float
    backward_ends: list[float] = []
    """When each call of backward ended, from the job's first on, in seconds from the first tick."""
    gpu_idle: float | None = None
    gpu_waits: float | None = None
    """On a simulated card: the shares of time in which it ran no kernel, and the host waited."""


class Capture(Struct, frozen=True):
    truth: Truth
    ticks: list[Tick]
    rounds: list[Round] = []
    """In their place, of a job that has joined a process group."""


def save(capture: Capture, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(lzma.compress(msgspec.json.encode(capture)))


def load(path: Path) -> Capture:
    return msgspec.json.decode(lzma.decompress(path.read_bytes()), type=Capture)


def load_gains() -> dict[str, Measurement]:
    return msgspec.json.decode(GAINS.read_bytes(), type=dict[str, Measurement])


def save_gain(name: str, measurement: Measurement) -> None:
    _write(GAINS, load_gains() | {name: measurement})


def load_followed() -> dict[str, Followed]:
    return msgspec.json.decode(FOLLOWED.read_bytes(), type=dict[str, Followed])


def save_followed(name: str, followed: Followed) -> None:
    _write(FOLLOWED, load_followed() | {name: followed})


def load_first_tries() -> dict[str, FirstTry]:
    return msgspec.json.decode(FIRST_TRIES.read_bytes(), type=dict[str, FirstTry])


def save_first_try(name: str, tried: FirstTry) -> None:
    _write(FIRST_TRIES, load_first_tries() | {name: tried})


def _write(path: Path, by_name: dict[str, Struct]) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(by_name, order="sorted")) + b"\n")
