"""Converts the ticks of earlier releases.

Formats 1 and 2 hold NVIDIA's raw values and untimed samples.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from trainmon.probes.gpu import meanings
from trainmon.schema.samples import TORN, GilHolder, GilProfile, Sample, Stack, Track
from trainmon.schema.setup import Setup
from trainmon.schema.tick import Tick
from trainmon.torn import TornStacks

LAST_FORMAT = 2
_MOST_FAILURES = 100_000


class _RawGpu(Struct):
    clock_reasons: int | None = None
    xids: tuple[int, ...] | None = None

    def converted(self) -> dict[str, object]:
        errors = None if self.xids is None else tuple(map(meanings.error_of, self.xids))
        return {"clock_reasons": meanings.clock_reasons(self.clock_reasons), "errors": errors}


class _RawRuntime(Struct):
    visible_devices: tuple[str, ...] | None = None
    pci_order: bool = False
    gpu_minors: tuple[int, ...] = ()


class _RawTick(Struct):
    gpus: tuple[_RawGpu, ...] = ()
    runtime: _RawRuntime | None = None


class OlderTicks:
    """Of one trainer, in order."""

    def __init__(self) -> None:
        self._selection = meanings.Selection()

    def converted(self, fields: dict[str, Any]) -> Tick:
        """All but the samples. `fields` stays as it is, since the next patch starts from it."""
        raw = msgspec.convert(fields, _RawTick)
        if raw.runtime:
            self._selection = meanings.Selection(*msgspec.structs.astuple(raw.runtime))
        gpus = [
            gpu | own.converted() for gpu, own in zip(fields.get("gpus", ()), raw.gpus, strict=True)
        ]
        tick = msgspec.json.decode(msgspec.json.encode(fields | {"gpus": gpus}), type=Tick)
        if dump := tick.native:
            stacks = []
            for each in dump.stacks:
                call, waits = meanings.telling_call(each.calls)
                stacks.append(replace(each, call=call, waits_for_gpu=waits))
            dump = replace(dump, stacks=tuple(stacks))
        marked = self._selection.marked(tick.gpus)
        return replace(tick, gpus=marked, native=dump, refusal=_refusal_of(tick))


def with_options_in_setup(tick: Tick, fields: dict[str, Any]) -> Tick:
    """Release 0.3.0 kept a framework's options with the model."""
    options = fields["model"].get("options") if tick.model else None
    return replace(tick, setup=msgspec.convert({"options": options}, Setup)) if options else tick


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


def _refusal_of(tick: Tick) -> str | None:
    """These formats have no field for it, and their wording is fixed."""
    reasons = (each.reason for each in tick.missing if each.source == "stacks")
    return next((each for each in reasons if each.startswith("No permission")), None)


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
