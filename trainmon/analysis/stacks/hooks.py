"""Puts the Python code of autograd's threads beneath the `backward` call that waits for it.

On a CPU, hooks and custom functions run on the training thread. On a GPU they run on a native
thread of autograd's, while the trainer sleeps. After this, both look alike.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from trainmon.frameworks.catalogue import INNERMOST
from trainmon.frameworks.pattern import any_found
from trainmon.schema.samples import GilProfile, Sample, Stack, Track

_WITHIN_BACKWARD = 0.8
"""Threads are read one after another, so their samples do not quite line up."""


def with_hooks(
    tracks: Sequence[Track], gil: Sequence[GilProfile]
) -> tuple[Sequence[Track], Sequence[GilProfile]]:
    native: dict[int, list[Sample]] = defaultdict(list)
    for track in filter(_is_native, tracks):
        native[track.thread] += (each for each in track.samples if each.stack)
    callers = [t for t in tracks if t.thread not in native] if native else []
    callers = [track for track in callers if any(map(_awaits_autograd, track.stacks))]
    waits = sorted(
        (s for track in callers for s in track.samples if _awaits_autograd(s.stack)),
        key=lambda sample: sample.start,
    )
    autograds = {thread for thread, samples in native.items() if _lie_within(samples, waits)}
    if not autograds:
        return tracks, gil
    hooks = _one_at_a_time([sample for thread in autograds for sample in native[thread]])
    joined = {id(track): _joined(track, hooks) for track in callers}
    caller = Counter(sample.stack for sample in waits).most_common(1)[0][0]

    def rejoined(profile: GilProfile) -> GilProfile:
        holders = (
            replace(each, thread=callers[0].thread, stack=caller + each.stack)
            if each.thread in autograds and each.stack
            else each
            for each in profile.holders
        )
        return replace(profile, holders=tuple(holders))

    kept = [joined.get(id(track), track) for track in tracks if track.thread not in autograds]
    return kept, list(map(rejoined, gil))


def _is_native(track: Track) -> bool:
    whole = next(filter(None, track.stacks), None)
    return not track.is_main and whole is not None and not whole[0].file.endswith("threading.py")


def _awaits_autograd(stack: Stack) -> bool:
    return any_found(INNERMOST["backward"], stack[-1:])


def _overlaps(samples: Sequence[Sample], start: float, end: float) -> Iterator[Sample]:
    """Their parts between two times. They must be in order, and apart."""
    for index in range(bisect_right(samples, start, key=lambda each: each.end), len(samples)):
        if (each := samples[index]).start >= end:
            return
        yield Sample(max(start, each.start), min(end, each.end), each.stack)


def _lie_within(samples: Sequence[Sample], waits: Sequence[Sample]) -> bool:
    within = sum(p.end - p.start for s in samples for p in _overlaps(waits, s.start, s.end))
    return within > _WITHIN_BACKWARD * sum(each.end - each.start for each in samples)


def _one_at_a_time(samples: list[Sample]) -> list[Sample]:
    """Each device has a thread. Where several run hooks, the first counts."""
    apart: list[Sample] = []
    for each in sorted(samples, key=lambda sample: sample.start):
        start = max(each.start, apart[-1].end) if apart else each.start
        apart += [Sample(start, each.end, each.stack)] * (start < each.end)
    return apart


def _joined(track: Track, hooks: Sequence[Sample]) -> Track:
    samples = []
    for start, end, stack in track.samples:
        for hook in _overlaps(hooks, start, end) if _awaits_autograd(stack) else ():
            samples += [Sample(start, hook.start, stack), hook._replace(stack=stack + hook.stack)]
            start = hook.end
        samples.append(Sample(start, end, stack))
    return Track.of(track.pid, track.thread, track.name, samples, track.reads, track.worth)
