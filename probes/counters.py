"""Picks loop counters out of `py-spy dump --locals`.

Locals also hold tokens and data. Only the whole numbers chosen here leave this module.
"""

import re
from collections.abc import Callable, Iterator, Mapping

import msgspec

from trainmon.origin import origin_of
from trainmon.probes.speedscope import frame
from trainmon.probes.syntax import Stride
from trainmon.records.progress import STEP_NAMES, LoopCounter, WorkerReading
from trainmon.records.tick import Frame

_WHOLE_NUMBER = re.compile(r"\d{1,15}")


class _Local(msgspec.Struct):
    name: str
    repr: str | None = None


class _Frame(msgspec.Struct):
    name: str
    filename: str
    line: int
    locals: list[_Local] | None = None

    def numbers(self) -> dict[str, int]:
        shown = ((each.name, each.repr or "") for each in self.locals or ())
        return {name: int(text) for name, text in shown if _WHOLE_NUMBER.fullmatch(text)}


class _Thread(msgspec.Struct):
    frames: list[_Frame]


def loop_counters(
    dump: bytes, counters_at: Callable[[Frame], Mapping[str, Stride]]
) -> tuple[LoopCounter, ...]:
    found = []
    for raw in _frames(dump):
        if origin_of(raw.filename) in ("python", "torch"):
            continue
        where, numbers = frame(raw.filename, raw.line, raw.name), raw.numbers()
        strides: dict[str, Stride] = {**dict.fromkeys(STEP_NAMES, 1), **counters_at(where)}
        for name, stride in strides.items():
            step = numbers.get(stride) if isinstance(stride, str) else stride
            if name in numbers and step:
                found.append(LoopCounter(where.file, where.function, name, numbers[name] // step))
    return tuple(found)


def worker_reading(dump: bytes, time: float, pid: int) -> WorkerReading | None:
    """An idle worker has deleted `idx`, so it tells nothing."""
    loop = next((each for each in _frames(dump) if each.name == "_worker_loop"), None)
    if loop is None or "idx" not in loop.numbers():
        return None
    return WorkerReading(time, pid, loop.numbers()["idx"])


def _frames(dump: bytes) -> Iterator[_Frame]:
    try:
        threads = msgspec.json.decode(dump, type=list[_Thread])
    except (msgspec.DecodeError, ValueError):
        return  # A dump taken while the stack changes may fail. The next one will do.
    for thread in threads:
        yield from thread.frames
