"""Converts the ticks of formats 1 and 2, whose samples have an order but no times."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from trainmon.schema.samples import TORN, GilHolder, GilProfile, Sample, Stack, Track
from trainmon.torn import TornStacks

_MOST_FAILURES = 100_000


class ChunkThread(NamedTuple):
    id: int
    name: str
    stacks: tuple[Stack, ...]
    order: tuple[int, ...]


class Chunk(NamedTuple):
    """One run of py-spy on one process."""

    pid: int
    start: float
    end: float
    of_the_gil: bool
    attempts: int
    failed: int
    threads: tuple[ChunkThread, ...]


def samples_of(
    chunks: list[Chunk], torn: TornStacks
) -> tuple[tuple[Track, ...], tuple[GilProfile, ...]]:
    tracks = tuple(t for chunk in chunks if not chunk.of_the_gil for t in _tracks(chunk, torn))
    return tracks, tuple(_gil(chunk, torn) for chunk in chunks if chunk.of_the_gil)


def _tracks(chunk: Chunk, torn: TornStacks) -> Iterator[Track]:
    """The samples are spread evenly over the chunk, and the failed ones evenly among them."""
    most = max((len(each.order) for each in chunk.threads), default=0)
    for thread in (each for each in chunk.threads if each.order):
        slot = (chunk.end - chunk.start) / most
        read = most / (most + min(_MOST_FAILURES, max(0, chunk.failed)))
        failures = round(len(thread.order) * (1 / read - 1))
        samples = []
        for turn, index in enumerate(thread.order):
            start = chunk.start + turn * slot
            samples.append(Sample(start, start + read * slot, thread.stacks[index]))
            if failures:
                samples.append(Sample(start + read * slot, start + slot, TORN))
        reads = len(thread.order) + failures
        if (track := torn.track(chunk.pid, thread.id, thread.name, samples, reads, reads)).order:
            yield track


def _gil(chunk: Chunk, torn: TornStacks) -> GilProfile:
    holders = [GilHolder(None, "", TORN, chunk.failed)] if chunk.failed else []
    each_read = (chunk.end - chunk.start) / max(1, chunk.attempts)
    for thread in chunk.threads:
        reads = {thread.stacks[index]: count for index, count in Counter(thread.order).items()}
        whole = torn.whole(chunk.pid, thread.id, {s: n * each_read for s, n in reads.items()})
        holders += (GilHolder(thread.id, thread.name, whole[s], n) for s, n in reads.items())
    attempts = max([chunk.attempts, *(len(each.order) for each in chunk.threads)])
    return GilProfile(chunk.start, chunk.end, attempts, tuple(holders))
