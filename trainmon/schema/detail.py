"""The report's finer parts: source, stacks, storage and versions."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from trainmon.schema.samples import Stack, Track
from trainmon.schema.tick import AROUND, SourceLine

Whose = Literal["trainer", "worker", "thread", "helper"]


class ExcerptLine(Struct, frozen=True):
    line: int
    text: str
    share: float
    """Of the time, spent on this line or in what it calls."""


class Excerpt(Struct, frozen=True):
    of: Whose
    lines: list[ExcerptLine]


def excerpt_at(
    file: str, line: int, known: Iterable[SourceLine], shares: Iterable[tuple[Stack, float]]
) -> list[ExcerptLine]:
    """A library's outer frames, and format 1, have the one line alone."""
    found = next((each for each in known if each.line == line and each.file == file), None)
    if found is None or not found.text:
        return []
    totals: dict[int, float] = defaultdict(float)
    for stack, share in shares:
        for number in {frame.line for frame in stack if frame.file == file}:
            totals[number] += share
    texts = list(enumerate(found.around, max(1, line - AROUND))) or [(line, found.text)]
    return [ExcerptLine(n, text, round(min(1.0, totals[n]), 3)) for n, text in texts]


class DiskRow(Struct, frozen=True):
    name: str
    read_bytes_per_second: float | None
    write_bytes_per_second: float | None
    busy: float | None


class MountRow(Struct, frozen=True):
    path: str
    type: str
    device: str
    folder: str | None
    waiting: float
    """How many of the job's processes wait on it at an average moment."""


class System(Struct, frozen=True):
    cpu: str | None
    memory_bytes: int | None
    kernel: str | None
    gpu_driver: str | None
    python: str | None
    torch: str | None
    cuda: str | None


class Stacks(Struct, frozen=True):
    """For the flame graphs and the exports. They are too large for the JSON report."""

    trainer: list[tuple[Stack, float]]
    workers: list[tuple[Stack, float]]
    """Shares of the training thread's time, and of an average worker's."""
    tracks: list[Track]
    roles: dict[int, str]
    """By PID, of the processes that still ran at the end."""
    training_thread: int
    began: float
    """The time, on the samples' clock, from which the history counts its seconds."""
    end: float
    lines: list[SourceLine]
    code_root: str | None
