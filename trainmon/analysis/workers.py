"""The training loader's workers as a group: their stacks, and whether they share the work."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from trainmon.analysis import patterns
from trainmon.analysis.pattern import Pattern, any_found, first_match
from trainmon.analysis.profile import Shares, only, profile_of
from trainmon.analysis.usage import Usage
from trainmon.records.tick import Chunk, Stack, Tick

_AT_WORK, _STIRRING = 0.02, 0.001
_BORN_TOGETHER = 0.5
_SENDING = (
    Pattern("/multiprocessing/reduction.py"),
    Pattern("/multiprocessing/resource_sharer.py", "_serve"),
)
_PROCESS_START = Pattern("/multiprocessing/process.py", "_bootstrap")
_AWAITING_A_PEER = Pattern("/socket.py", "accept")


@dataclass(frozen=True)
class Workers:
    group: list[Usage]
    shares: Shares
    """An average worker's main thread."""
    sending: float
    """The share of an average worker's time in which its other threads pack and send batches."""
    looks: Counter[bool]
    """How often one was caught idle (True) or not while the trainer slept."""


def working(worker: Usage) -> float:
    waits = worker.blocked_on("file", "network", "sleep")
    return worker.running + (worker.queued or 0.0) + waits


def workers_of(ticks: Sequence[Tick], chunks: Sequence[Chunk], usage: Sequence[Usage]) -> Workers:
    group = _training_workers([each for each in usage if each.role == "worker"])
    pids = {each.latest.pid for each in group}
    looks: Counter[bool] = Counter()
    for wait in (wait for tick in ticks[1:] for wait in tick.waits):
        if wait.trainer_asleep and wait.pid in pids:
            looks[wait.kind == "pipe"] += wait.count  # An idle worker polls its queue's pipe.
    lifetime = sum(each.seconds for each in group)
    side_cpu = sum(each.cpu - each.running for each in group) / lifetime if lifetime else 0.0
    # A sender's stack also shows its waits for the GIL, and side threads may be OpenCV's.
    return Workers(group, _main_threads(chunks), min(_sending(chunks), max(0.0, side_cpu)), looks)


def _training_workers(workers: Sequence[Usage]) -> list[Usage]:
    """A validation loader's workers may idle for hours. They were started at another time."""
    busy = [each for each in workers if working(each) >= _AT_WORK * each.seconds]
    return [
        each
        for each in workers
        if working(each) >= _STIRRING * each.seconds
        and any(abs(each.latest.started - other.latest.started) < _BORN_TOGETHER for other in busy)
    ] or list(workers)


def _main_threads(chunks: Sequence[Chunk]) -> Shares:
    """A forked worker's stack is cut off from its parent's frames."""
    threads = [
        (chunk, thread)
        for chunk in chunks
        for thread in chunk.threads
        if any(map(patterns.WORKER_LOOP.found_in, thread.stacks))
    ]
    profile = profile_of(threads, _from_worker_loop)
    return profile.with_lost_spread_over(only(profile.shares, patterns.FETCH.found_in))


def helper_shares(chunks: Sequence[Chunk]) -> Shares:
    def from_its_start(stack: Stack) -> Stack | None:
        start = first_match((_PROCESS_START,), stack)
        return None if start is None else stack[start:]

    threads = [
        (chunk, thread)
        for chunk in chunks
        for thread in chunk.threads
        if any(map(_PROCESS_START.found_in, thread.stacks))
    ]
    shares = profile_of(threads, from_its_start).shares
    return only(shares, lambda s: not (patterns.is_waiting(s) or patterns.WORKER_LOOP.found_in(s)))


def _from_worker_loop(stack: Stack) -> Stack | None:
    starts = [index for index, frame in enumerate(stack) if patterns.WORKER_LOOP.matches(frame)]
    return stack[starts[-1] :] if starts else None


def _sending(chunks: Sequence[Chunk]) -> float:
    caught = sum(
        count
        for chunk in chunks
        for thread in chunk.threads
        for index, count in Counter(thread.order).items()
        if any_found(_SENDING, thread.stacks[index])
        and not _AWAITING_A_PEER.found_in(thread.stacks[index])
    )
    return caught / max(1, sum(chunk.attempts for chunk in chunks))
