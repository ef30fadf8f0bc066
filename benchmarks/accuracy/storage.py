"""A capture: the ticks of one real run and the truth about it, in one compressed file."""

import lzma
from pathlib import Path

import msgspec
from msgspec import Struct

from benchmarks.accuracy.case import Device
from trainmon.schema.report import Report
from trainmon.schema.round import Round, TickOrRound
from trainmon.schema.tick import Tick
from trainmon.session.watch import Watch

DEFAULT_FOLDER = Path(__file__).resolve().parent / "captures"
SUFFIX = ".json.xz"


class Fault(Struct, frozen=True):
    kind: str
    lines: tuple[int, ...]


class Truth(Struct, frozen=True, kw_only=True):
    name: str
    script: str
    faults: tuple[Fault, ...]
    """Costliest first. A healthy job has none."""
    hangs: bool
    steps_per_second: float
    phases: dict[str, float]
    gain: float | None
    """The twin's step rate over the faulty job's."""
    twin_phases: dict[str, float] | None = None
    outside_cores: float = 0.0
    """What other programs used, during the watch or the twin's run, whichever is more."""
    batch_size: int | None
    num_workers: int | None
    epoch_steps: int | None
    device: Device = "cpu"
    ranks: int = 1
    odd_rank: int | None = None


class Capture(Struct, frozen=True):
    truth: Truth
    ticks: list[Tick]
    rounds: list[Round] = msgspec.field(default_factory=list)

    @property
    def readings(self) -> list[TickOrRound]:
        return [*self.ticks, *self.rounds]


class _TruthOnly(Struct, frozen=True):
    truth: Truth


def capture_path(folder: Path, name: str) -> Path:
    return folder / f"{name}{SUFFIX}"


def skip_note_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.skipped"


def save(capture: Capture, path: Path) -> None:
    path.write_bytes(lzma.compress(msgspec.json.encode(capture)))


def load(path: Path) -> Capture:
    return msgspec.json.decode(lzma.decompress(path.read_bytes()), type=Capture)


def load_truth(path: Path) -> Truth:
    """Works on a capture whose ticks are of an older shape."""
    return msgspec.json.decode(lzma.decompress(path.read_bytes()), type=_TruthOnly).truth


def replay(path: Path) -> tuple[Truth, Report]:
    capture = load(path)
    watch = Watch()
    for reading in capture.readings:
        watch.add(reading)
    return capture.truth, watch.report()
