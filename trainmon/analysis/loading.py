"""What the DataLoader does with its time, in workers or in the trainer itself."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from trainmon.analysis import patterns
from trainmon.analysis.code import Code
from trainmon.analysis.patterns import Pattern
from trainmon.analysis.profile import Hot, Shares, hot_lines, only, profile_of
from trainmon.analysis.storage import Storage, storage_of
from trainmon.analysis.trainer import TrainerTime
from trainmon.analysis.usage import Usage
from trainmon.records.tick import Chunk, Mount, Stack

Activity = Literal["reading", "decoding", "a transform", "a table lookup", "collation"]

_ACTIVITIES: dict[Activity, tuple[Pattern, ...]] = {
    "collation": (Pattern("torch/utils/data/_utils/collate.py"), Pattern("", r"(?i).*collat.*")),
    "decoding": (
        Pattern("PIL/ImageFile.py", "load"),
        Pattern("", r"(?i).*(decode|imread|read_image|read_video).*"),
        Pattern("/json/decoder.py"),
    ),
    "a table lookup": (Pattern("-packages/pandas/core/"), Pattern("/sqlite3/")),
    "a transform": (
        Pattern("torchvision/transforms/"),
        Pattern("-packages/albumentations/"),
        Pattern("-packages/scipy/ndimage/"),
        Pattern("PIL/Image", "filter|resize|rotate|transform|enhance"),
        Pattern("", r"(?i).*(augment|transform).*"),
    ),
}
_ITEM_ACCESS = ("__getitem__", "__getitems__", "<listcomp>")
_AT_WORK = 0.02
_REAL_STORAGE_WAIT = 0.15


@dataclass(frozen=True)
class Loading:
    """Shares are of the time spent loading, summed over whoever loads."""

    workers: int
    """Those at work; 0 where the trainer loads."""
    trainer_share: float
    """The share of the trainer's time that goes to waiting for this loading, or to doing it."""
    busy: float
    """How many processes load at an average moment."""
    on_cpu: float
    queued: float | None
    sleeping: float
    storage_share: float
    """Blocked on storage, plus the CPU work that those reads bring. Queueing is left out."""
    storage: Storage
    hot: list[Hot]
    hot_reads: list[Hot]
    activity: Activity | None
    in_dataset_code: float

    def saved_by_removing(self, part: float) -> float:
        """The trainer's time saved if this part of loading cost nothing.

        Workers run beside the trainer, so its wait is gone well before all their work is.
        """
        return min(self.trainer_share, part) if self.workers else self.trainer_share * part


def worker_shares(chunks: Sequence[Chunk]) -> Shares:
    """An average worker's time. A forked worker's stack is cut off from its parent's frames."""
    threads = [
        (chunk, thread)
        for chunk in chunks
        for thread in chunk.threads
        if any(map(patterns.WORKER_LOOP.found_in, thread.stacks))
    ]
    profile = profile_of(threads, _from_worker_loop)
    return profile.with_lost_spread_over(only(profile.shares, patterns.FETCH.found_in))


def loading_of(
    trainer: TrainerTime,
    in_workers: Shares,
    usage: Sequence[Usage],
    mounts: Sequence[Mount],
    seconds: float,
) -> Loading | None:
    data = trainer.within("data")
    in_main = only(data, patterns.FETCH.found_in)
    awaited = only(data, lambda s: s not in in_main and not patterns.RESTART_WORKERS.found_in(s))
    workers = [each for each in usage if each.role == "worker"]
    if sum(in_main.values()) > sum(awaited.values()):
        return _in_trainer(in_main, trainer.code, usage, mounts, seconds)
    return _in_workers(awaited, in_workers, trainer.code, workers, mounts, seconds)


def _in_workers(
    awaited: Shares,
    shares: Shares,
    code: Code,
    workers: Sequence[Usage],
    mounts: Sequence[Mount],
    seconds: float,
) -> Loading | None:
    def working(each: Usage) -> float:
        return each.running + (each.queued or 0.0) + each.blocked_on("file", "network", "sleep")

    group = [each for each in workers if working(each) >= _AT_WORK * each.seconds] or workers
    if not group:
        return None
    lifetime = sum(each.seconds for each in group)
    fetching = only(shares, patterns.FETCH.found_in)
    # Stacks also see a worker that waits on a lock or a child process; /proc sees every worker.
    loading = max(sum(map(working, group)), sum(fetching.values()) * lifetime, 1e-9)
    running = sum(each.running for each in group)
    known_queue = all(each.queued is not None for each in group)
    queued = sum(each.queued or 0.0 for each in group)
    storage = storage_of(group, mounts, seconds, ("file", "network"))
    # A saturated worker is also slow to hand a finished batch over, as that takes its GIL.
    saturated = loading >= 0.7 * lifetime
    waiting = awaited if saturated else only(awaited, _finds_no_batch)
    return _loading(
        fetching,
        code,
        storage,
        workers=sum(each.alive for each in group) or round(lifetime / seconds) or 1,
        trainer_share=sum(waiting.values()),
        busy=loading / seconds,
        on_cpu=running / loading,
        queued=queued / loading if known_queue else None,
        sleeping=sum(each.blocked_on("sleep") for each in group) / loading,
        storage_share=_storage_share(storage, group, loading - queued),
    )


def _in_trainer(
    fetching: Shares, code: Code, usage: Sequence[Usage], mounts: Sequence[Mount], seconds: float
) -> Loading | None:
    group = [each for each in usage if each.role == "trainer"]
    if not group:
        return None
    share = sum(fetching.values())
    loading = share * seconds
    storage = storage_of(group, mounts, seconds, ("file", "network"))
    sleeping = min(1.0, group[0].blocked_on("sleep") / loading)
    return _loading(
        fetching,
        code,
        storage,
        workers=0,
        trainer_share=share,
        busy=share,
        on_cpu=max(0.0, 1 - sleeping - storage.blocked / loading),
        queued=None,
        sleeping=sleeping,
        storage_share=_storage_share(storage, group, loading),
    )


def _loading(
    fetching: Shares, code: Code, storage: Storage, storage_share: float, **figures: Any
) -> Loading:
    whole = sum(fetching.values())
    shares = {stack: share / whole for stack, share in fetching.items() if share > 0}
    activities: dict[Activity | None, float] = defaultdict(float)
    for stack, share in shares.items():
        activities[_activity(stack, code)] += share
    reading = only(shares, lambda stack: _reads(stack, code))
    # Each small file also costs some Python, which goes away with the files.
    storage_share = max(storage_share, min(sum(reading.values()), 1.5 * storage_share))
    return Loading(
        storage=storage,
        storage_share=storage_share,
        hot=hot_lines(shares, code),
        hot_reads=hot_lines(reading, code),
        activity=max(activities, key=activities.__getitem__, default=None),
        in_dataset_code=sum(only(shares, lambda s: bool(code.site(_beneath_fetch(s)))).values()),
        **figures,
    )


def _storage_share(storage: Storage, group: Sequence[Usage], loading: float) -> float:
    if loading <= 0:
        return 0.0
    blocked = storage.blocked / loading
    # Where reads really block, the kernel's time goes to them too. Elsewhere it is page faults.
    kernel = sum(each.system for each in group) / loading if blocked >= _REAL_STORAGE_WAIT else 0.0
    return min(1.0, blocked + min(kernel, blocked))


def _finds_no_batch(stack: Stack) -> bool:
    return patterns.AWAIT_WORKERS.found_in(stack) and not patterns.RECEIVE_BATCH.found_in(stack)


def _from_worker_loop(stack: Stack) -> Stack | None:
    starts = [index for index, frame in enumerate(stack) if patterns.WORKER_LOOP.matches(frame)]
    return stack[starts[-1] :] if starts else None


def _beneath_fetch(stack: Stack) -> Stack:
    return stack[next(i for i, frame in enumerate(stack) if patterns.FETCH.matches(frame)) + 1 :]


def _reads(stack: Stack, code: Code) -> bool:
    return any(code.tag(frame) in ("read", "decode") for frame in _beneath_fetch(stack))


def _activity(stack: Stack, code: Code) -> Activity | None:
    beneath = _beneath_fetch(stack)
    fetch = stack[-len(beneath) - 1]
    # A map-style fetch calls only the data set and the collate function, whatever its name.
    if beneath and fetch.function.startswith("_Map") and beneath[0].name not in _ITEM_ACCESS:
        return "collation"
    for activity, rows in _ACTIVITIES.items():
        if any(row.found_in(beneath) for row in rows):
            return activity
    tag = code.tag(beneath[-1]) if beneath else None
    return "reading" if tag == "read" else "decoding" if tag == "decode" else None
