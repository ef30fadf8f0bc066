"""Turns what py-spy prints into samples.

Its Chrome trace has the time of each change of stack. It does not show a stack that is read again,
nor a read in which nobody holds the GIL, so the GIL's holders are counted from its speedscope file.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import pairwise

import msgspec

from trainmon.probes.masking.patterns import mask_text, printable
from trainmon.probes.stacks.pyspy import Run
from trainmon.schema.samples import TORN, Frame, GilHolder, GilProfile, Sample, Stack, Track
from trainmon.torn import TornStacks

_THREAD_FRAME = re.compile(r"thread \((\w+)\)(?:: (.*))?", re.DOTALL)
_THREAD_PROFILE = re.compile(r'Thread (\w+)(?: "(.*)")?', re.DOTALL)
_FAILURE = re.compile(r"\[(\S{26})\d*Z WARN +py_spy\] Failed to get stack trace")
_FAILURES = re.compile(rb"Samples: \d+ Errors: (\d+)")
_PLAIN_NAME = re.compile(r"(?:[A-Za-z]{1,20}|[0-9]{1,6})(?![A-Za-z0-9])|[ ()_<>.-]")
_LONGEST_NAME = 60
_READS_A_FAILURE_LASTS = 3
"""At most. If the next read finds the stack from before the failure, it does not show."""


class _Place(msgspec.Struct, gc=False):
    filename: str
    line: int | None


class _Event(msgspec.Struct, gc=False):
    args: _Place
    name: str
    ph: str
    tid: int
    ts: int


class _Frame(msgspec.Struct):
    name: str
    file: str | None = None
    line: int | None = None


class _Shared(msgspec.Struct):
    frames: list[_Frame]


class _Profile(msgspec.Struct):
    name: str
    samples: list[tuple[int, ...]]


class _Speedscope(msgspec.Struct):
    profiles: list[_Profile]
    shared: _Shared


@dataclass
class _Thread:
    id: int
    name: str
    frames: list[Frame] = field(default_factory=list)
    changes: dict[int, Stack] = field(default_factory=dict)
    """By microseconds since py-spy began. The last is the thread's end."""
    latest: int = 0


def tracks_of(run: Run, torn: TornStacks, living: set[int]) -> list[Track] | None:
    """None if py-spy gave no trace. `living` has the kernel's ids of the threads that are left."""
    try:
        events = msgspec.json.decode(_document(run, b"["), type=list[_Event])
        threads = _threads(events)
    except (msgspec.DecodeError, ValueError, LookupError):
        return None
    length = events[-1].ts / 1e6 if events else 0.0
    origin = min(run.launched, run.end - length)
    failures = [time - run.clock_offset for time in _failures(run.errors)]
    # Before Python 3.11, and within a container, the job knows its threads by other ids.
    comparable = any(thread.id == run.pid for thread in threads) and run.pid in living
    tracks = []
    for thread in threads:
        changes = [(origin + at / 1e6, stack) for at, stack in thread.changes.items()]
        if comparable and thread.id not in living and len(changes) > 1:
            # The trace does not show when a thread ended.
            changes[-1] = min(changes[-1][0], changes[-2][0] + 1 / run.rate), TORN
        if samples := list(_samples(changes, failures, run.rate)):
            part = (samples[-1].end - samples[0].start) / max(1e-3, origin + length - run.start)
            reads = max(len(samples), round(run.reads * min(1.0, part)))
            # Weighing a stack by the random wait for the next read doubles its variance.
            worth = reads / (1 + len(samples) / reads)
            tracks.append(torn.track(run.pid, thread.id, thread.name, samples, reads, worth))
    return [each for each in tracks if each.order]


def gil_of(run: Run, torn: TornStacks) -> GilProfile | None:
    try:
        document = msgspec.json.decode(_document(run, b"{"), type=_Speedscope)
        frames = [frame(f.file or "", f.line or 0, f.name) for f in document.shared.frames]
        holders = [h for each in document.profiles for h in _holders(run, each, frames, torn)]
    except (msgspec.DecodeError, ValueError, LookupError):
        return None
    if (failed := _FAILURES.search(run.output)) and int(failed[1]):
        holders.append(GilHolder(None, "", TORN, int(failed[1])))
    reads = max(run.reads, sum(each.reads for each in holders))
    return GilProfile(run.start, run.end, reads, tuple(holders))


@lru_cache(maxsize=8192)
def frame(file: str, line: int, function: str) -> Frame:
    return Frame(printable(file), line, printable(function))


@lru_cache(maxsize=4096)
def interned(stack: Stack) -> Stack:
    return stack


def _document(run: Run, opening: bytes) -> bytes:
    return next((each for each in run.output.split(b"\n") if each.startswith(opening)), b"")


def _label(pattern: re.Pattern[str], text: str) -> tuple[int, str]:
    if (found := pattern.match(text)) is None:
        raise ValueError(text)
    return int(found[1], 0), thread_name(found[2] or "")


@lru_cache(maxsize=256)
def thread_name(name: str) -> str:
    """A thread may be named after a URL or a token, so only its opening words are kept."""
    end = 0
    while end < _LONGEST_NAME and (word := _PLAIN_NAME.match(name, end)):
        end = word.end()
    return mask_text(name[:end]) + "\N{HORIZONTAL ELLIPSIS}" * (end < len(name))


def _threads(events: list[_Event]) -> list[_Thread]:
    """Each thread's outermost slice names it. The events of one read share their time."""
    threads: list[_Thread] = []
    open_threads: dict[int, _Thread] = {}
    for event in events:
        thread = open_threads.get(event.tid)
        if thread is None:
            threads.append(_Thread(*_label(_THREAD_FRAME, event.name), latest=event.ts))
            open_threads[event.tid] = threads[-1]
            continue
        if event.ts != thread.latest:
            thread.changes[thread.latest] = interned(tuple(thread.frames))
            thread.latest = event.ts
        if event.ph == "B":
            thread.frames.append(frame(event.args.filename, event.args.line or 0, event.name))
        elif thread.frames:
            thread.frames.pop()
        else:
            open_threads.pop(event.tid).changes[event.ts] = TORN
    return threads


def _failures(log: str) -> Iterator[float]:
    for found in _FAILURE.finditer(log):
        yield datetime.fromisoformat(f"{found[1]}+00:00").timestamp()


def _samples(
    changes: list[tuple[float, Stack]], failures: list[float], rate: int
) -> Iterator[Sample]:
    for (start, stack), (end, _) in pairwise(changes):
        booked = start
        for failure in failures[bisect_left(failures, start) : bisect_left(failures, end)]:
            if failure > booked:
                yield Sample(booked, failure, stack)
            until = min(end, failure + _READS_A_FAILURE_LASTS / rate)
            yield Sample(max(booked, failure), until, TORN)
            booked = until
        if end > booked:
            yield Sample(booked, end, stack)


def _holders(
    run: Run, profile: _Profile, frames: list[Frame], torn: TornStacks
) -> Iterator[GilHolder]:
    thread, name = _label(_THREAD_PROFILE, profile.name)
    reads = {
        interned(tuple(frames[index] for index in sample)): count
        for sample, count in Counter(profile.samples).items()
    }
    whole = torn.whole(run.pid, thread, {stack: n / run.rate for stack, n in reads.items()})
    return (GilHolder(thread, name, whole[stack], count) for stack, count in reads.items())
