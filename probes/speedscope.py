"""Decodes what `py-spy record` prints. Speedscope is its only format that keeps sample order."""

import re
from functools import lru_cache

import msgspec

from trainmon.probes.masking import printable
from trainmon.records.tick import Frame, Stack, ThreadStacks

_THREAD = re.compile(r'Thread (\w+)(?: "(.*)")?', re.DOTALL)
_ERRORS = re.compile(rb"Samples: \d+ Errors: (\d+)")


class _Frame(msgspec.Struct):
    name: str
    file: str | None = None
    line: int | None = None


class _Shared(msgspec.Struct):
    frames: list[_Frame]


class _Profile(msgspec.Struct):
    name: str
    samples: list[tuple[int, ...]]


class _Document(msgspec.Struct):
    profiles: list[_Profile]
    shared: _Shared


def parse_record(output: bytes) -> tuple[tuple[ThreadStacks, ...], int] | None:
    """Each thread's samples and the number that failed, or None if py-spy gave no profile."""
    line = next((each for each in output.split(b"\n") if each.startswith(b"{")), b"")
    try:
        document = msgspec.json.decode(line, type=_Document)
        frames = [frame(f.file or "", f.line or 0, f.name) for f in document.shared.frames]
        threads = tuple(_thread(profile, frames) for profile in document.profiles)
    except (msgspec.DecodeError, ValueError, IndexError):
        return None
    errors = _ERRORS.search(output)
    return threads, int(errors[1]) if errors else 0


@lru_cache(maxsize=8192)
def frame(file: str, line: int, function: str) -> Frame:
    return Frame(printable(file), line, printable(function))


@lru_cache(maxsize=4096)
def _interned(stack: Stack) -> Stack:
    return stack


def _thread(profile: _Profile, frames: list[Frame]) -> ThreadStacks:
    label = _THREAD.match(profile.name)
    if label is None:
        raise ValueError(profile.name)
    distinct: dict[tuple[int, ...], int] = {}
    order = tuple(distinct.setdefault(sample, len(distinct)) for sample in profile.samples)
    stacks = tuple(_interned(tuple(frames[index] for index in sample)) for sample in distinct)
    return ThreadStacks(int(label[1], 0), printable(label[2] or ""), stacks, order)
