"""The training loader's workers as a group: their stacks, and whether they share the work."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from trainmon.analysis.host.usage import Usage
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import Shares, only, profile_of
from trainmon.frameworks.pattern import Pattern, any_found
from trainmon.schema.samples import Track
from trainmon.schema.tick import Tick

_AT_WORK = 0.02  # Of its time. An idle worker's polls of its queue take far less.
_STIRRING = 0.001  # Of its time. A worker with less has made no batch.
_BORN_TOGETHER = 0.5  # Seconds. A loader starts its workers one right after another.
_SENDING = (
    Pattern("multiprocessing/reduction.py"),
    Pattern("multiprocessing/resource_sharer.py", "_serve"),
)
_PROCESS_START = Pattern("multiprocessing/process.py", "_bootstrap")
_AWAITING_WORK = Pattern("multiprocessing/connection.py", "recv|recv_bytes")
_AWAITING_A_PEER = Pattern("socket.py", "accept")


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


def workers_of(ticks: Sequence[Tick], tracks: Sequence[Track], usage: Sequence[Usage]) -> Workers:
    group = _training_workers([each for each in usage if each.role == "worker"])
    pids = {each.latest.pid for each in group}
    looks: Counter[bool] = Counter()
    for wait in (wait for tick in ticks[1:] for wait in tick.waits):
        if wait.trainer_asleep and wait.pid in pids:
            looks[wait.kind == "pipe"] += wait.count  # An idle worker polls its queue's pipe.
    lifetime = sum(each.seconds for each in group)
    side_cpu = sum(each.cpu - each.running for each in group) / lifetime if lifetime else 0.0
    # A sender's stack also shows its waits for the GIL, and side threads may be OpenCV's.
    return Workers(group, _main_threads(tracks), min(_sending(tracks), max(0.0, side_cpu)), looks)


def _training_workers(workers: Sequence[Usage]) -> list[Usage]:
    """A validation loader's workers may idle for hours. They were started at another time."""
    busy = [each for each in workers if working(each) >= _AT_WORK * each.seconds]
    return [
        each
        for each in workers
        if working(each) >= _STIRRING * each.seconds
        and any(abs(each.latest.started - other.latest.started) < _BORN_TOGETHER for other in busy)
    ] or list(workers)


def _main_threads(tracks: Sequence[Track]) -> Shares:
    profile = profile_of(t for t in tracks if any(map(patterns.WORKER_LOOP.found_in, t.stacks)))
    shares = profile.with_lost_spread_over(only(profile.shares, patterns.FETCH.found_in))
    return only(shares, patterns.WORKER_LOOP.found_in)


def helper_shares(tracks: Sequence[Track]) -> Shares:
    shares = profile_of(t for t in tracks if any(map(_PROCESS_START.found_in, t.stacks))).shares
    working = only(shares, lambda s: not (patterns.is_waiting(s) or _AWAITING_WORK.found_in(s)))
    return only(working, lambda stack: not patterns.WORKER_LOOP.found_in(stack))


def _sending(tracks: Sequence[Track]) -> float:
    caught = sum(
        seconds
        for track in tracks
        for stack, seconds in track.totals
        if any_found(_SENDING, stack) and not _AWAITING_A_PEER.found_in(stack)
    )
    threads: dict[tuple[int, int], float] = defaultdict(float)
    for track in tracks:
        threads[track.pid, track.thread] += track.seconds
    watched = {pid: seconds for (pid, _), seconds in sorted(threads.items(), key=lambda t: t[1])}
    return caught / sum(watched.values()) if watched else 0.0
