"""A capture: a job's ticks, and what the job itself timed."""

import lzma

import msgspec
from msgspec import Struct

from benchmarks.frameworks.cases import Case
from trainmon.schema.tick import Tick


class Capture(Struct, frozen=True):
    ticks: list[Tick]
    steps_per_second: float
    gain: float | None = None
    """Of a fresh run with the first action's settings, in updates a second."""
    resumed_gain: float | None = None


def save(case: Case, capture: Capture) -> None:
    case.capture.write_bytes(lzma.compress(msgspec.json.encode(capture)))


def load(case: Case) -> Capture:
    return msgspec.json.decode(lzma.decompress(case.capture.read_bytes()), type=Capture)
