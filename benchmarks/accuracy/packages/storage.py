"""A capture of an installed package: its ticks, what was timed, and what the twin did."""

import lzma
from pathlib import Path

import msgspec
from msgspec import Struct

from benchmarks.accuracy.packages.case import Options
from trainmon.schema.report import Action, Report
from trainmon.schema.tick import Tick
from trainmon.session.watch import Watch


class Twin(Struct, frozen=True):
    action: Action | None
    """The one that was followed. Without any, the twin had the case's own fix."""
    changes: Options
    gain: float


class Truth(Struct, frozen=True, kw_only=True):
    script: str
    lines: tuple[int, ...]
    steps_per_second: float
    cost: float | None
    """The share of the training thread's time that the timers found in the fault."""
    twin: Twin | None
    outside_cores: float


class Capture(Struct, frozen=True):
    truth: Truth
    ticks: list[Tick]


def save(capture: Capture, path: Path) -> None:
    path.write_bytes(lzma.compress(msgspec.json.encode(capture)))


def load(path: Path) -> Capture:
    return msgspec.json.decode(lzma.decompress(path.read_bytes()), type=Capture)


def report_of(ticks: list[Tick]) -> Report:
    watch = Watch()
    for tick in ticks:
        watch.add(tick)
    return watch.report()
