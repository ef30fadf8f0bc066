"""What the loader does with its time, in workers or in the trainer itself."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from trainmon.analysis.host.storage import Storage, storage_of
from trainmon.analysis.host.summary import HostSummary
from trainmon.analysis.host.usage import Usage
from trainmon.analysis.loader.activity import Activity, activity_of, beneath_fetch, reads
from trainmon.analysis.loader.batch_wait import Doing
from trainmon.analysis.loader.workers import Workers, working
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.code import Code
from trainmon.analysis.stacks.profile import Hot, Shares, hot_lines, margin, only
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.frameworks.catalogue import AWAITS_STORAGE
from trainmon.frameworks.pattern import Pattern, any_found, first_match
from trainmon.schema.samples import Frame
from trainmon.schema.tick import NEW_ITERATOR

_REAL_STORAGE_WAIT = 0.15  # Of loading. With less, the kernel's time is page faults, not reads.
_WITH_ITS_PYTHON = 1.5  # Each small file also costs some Python, which goes away with the files.
_SATURATED = 0.7  # Of a worker's time. Even one that sets the pace rests while it hands over.
_NEVER_RESTING = 0.85  # Higher, since without stacks nothing else shows a wait for them.
MUCH_SENDING = 0.1  # Of a worker's time. Batches of a few tensors take far less to pack.
_CROWDED = 0.15  # Cores. Threads that wake each other queue for less on an idle host too.
_A_LITTLE = 0.1  # A trainer with workers still runs some of the loader's code, such as its sampler.
_ROWS = (
    Pattern("torch/utils/data/dataset.py", "__getitem__|<genexpr>"),
    Pattern("torch/utils/data/_utils/collate.py"),
)
PIN_THREAD = Pattern("torch/utils/data/_utils/pin_memory.py", "_pin_memory_loop")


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
    by_dataloader: bool = True
    handover: float = 0.0
    """The share of the trainer's time that finished batches take to reach it."""
    awaits_pinning: bool = False
    """They are held up by the thread that pins them."""
    idle_while_awaited: float = 0.0
    """At least this share of the workers has nothing to do while the trainer waits."""
    crowds_the_trainer: bool = False
    row_by_row: bool = False
    """It picks single rows out of tensors, and stacks them again."""
    restarted_at: Frame | None = None
    """The line that takes most batches, if it makes a new iterator for each."""

    def saved_by_removing(self, part: float) -> float:
        """The trainer's time saved if this part of loading cost nothing.

        Workers run beside the trainer, so its wait is gone well before all their work is.
        """
        return min(self.trainer_share, part) if self.workers else self.trainer_share * part

    @property
    def uneven(self) -> bool:
        """Nearer to one worker at work than to all of them."""
        several = self.workers > 1 and not self.crowds_the_trainer
        return several and self.idle_while_awaited >= 0.5 * (1 - 1 / self.workers)


def loading_of(
    trainer: TrainerTime,
    data: Mapping[Doing, Shares],
    workers: Workers,
    side_threads: Shares,
    host: HostSummary,
) -> Loading | None:
    share: dict[Doing, float] = defaultdict(float, {d: sum(s.values()) for d, s in data.items()})
    if (own := host.trainer_usage) is None:
        return None
    # A prefetch thread may only pass the workers' batches on.
    relayed = share["awaiting another loader"] * any(map(patterns.LOADER.found_in, side_threads))
    awaited = share["awaiting workers"] + relayed
    by_workers = max(_A_LITTLE, awaited + share["receiving"]) if workers.group else awaited
    if share["loading"] > by_workers:
        return _in_trainer(data["loading"], trainer, host, own)
    if not workers.group:
        return None
    pinning = sum(only(side_threads, PIN_THREAD.found_in).values())
    queued = min(1.0, (own.all_queued or 0.0) / own.seconds)
    computing = sum(each.running for each in workers.group) / host.seconds
    crowded = min(queued, computing) >= _CROWDED and workers.sending < MUCH_SENDING
    waits = awaited, share["receiving"], pinning, crowded
    return _in_workers(workers, trainer.code, host, own, *waits)


def loading_without_stacks(workers: Workers, code: Code, host: HostSummary) -> Loading | None:
    """Workers that are ahead of the trainer rest. If they never do, it sleeps for them."""
    own, lifetime = host.trainer_usage, sum(each.seconds for each in workers.group)
    if not (own and lifetime) or sum(map(working, workers.group)) < _NEVER_RESTING * lifetime:
        return None
    return _in_workers(workers, code, host, own, awaited=own.asleep / own.seconds)


def _in_workers(
    workers: Workers,
    code: Code,
    host: HostSummary,
    trainer: Usage,
    awaited: float,
    receiving: float = 0.0,
    pinning: float = 0.0,
    crowded: bool = False,
) -> Loading:
    group, seconds = workers.group, host.seconds
    lifetime = sum(each.seconds for each in group)
    fetching = only(workers.shares, patterns.FETCH.found_in)
    by_proc = sum(map(working, group))
    # Stacks also see a worker that waits on a lock or a child process; /proc sees every worker.
    loading = max(by_proc, sum(fetching.values()) * lifetime, 1e-9)
    running = sum(each.running for each in group)
    known_queue = all(each.queued is not None for each in group)
    queued = sum(each.queued or 0.0 for each in group)
    storage = storage_of(group, host.mounts, seconds, ("file", "network"))
    if workers.sending >= MUCH_SENDING:
        handover = receiving + awaited * workers.sending / (workers.sending + by_proc / lifetime)
    elif loading >= _SATURATED * lifetime or crowded:
        handover = 0.0  # A busy worker is slow to hand a batch over, as that takes its GIL.
    else:
        handover = receiving + (awaited if pinning >= _SATURATED else 0.0)
    return _loading(
        fetching,
        code,
        storage,
        workers=sum(each.alive for each in group) or round(lifetime / seconds) or 1,
        trainer_share=awaited + receiving - handover,
        busy=loading / seconds,
        on_cpu=running / loading,
        queued=queued / loading if known_queue else None,
        sleeping=sum(each.blocked_on("sleep") for each in group) / loading,
        storage_share=_storage_share(storage, group, loading - queued),
        handover=handover,
        awaits_pinning=pinning >= _SATURATED,
        crowds_the_trainer=crowded,
        idle_while_awaited=_idle_while_awaited(workers, awaited, trainer.asleep / trainer.seconds),
    )


def _idle_while_awaited(workers: Workers, awaited: float, trainer_asleep: float) -> float:
    """The trainer has other sleeps, as in a CUDA backward. Assume idle workers then."""
    looks = workers.looks.total()
    if not looks or awaited <= 0:
        return 0.0
    idle = workers.looks[True] / looks
    asleep = max(awaited, trainer_asleep)
    return max(0.0, 1 - (1 - idle + margin(idle, looks) / 2) * asleep / awaited)


def _in_trainer(fetching: Shares, trainer: TrainerTime, host: HostSummary, own: Usage) -> Loading:
    share = sum(fetching.values())
    loading = share * host.seconds
    storage = storage_of([own], host.mounts, host.seconds, ("file", "network"))
    sleeping = min(1.0, own.blocked_on("sleep") / loading)
    from_loop: Shares = defaultdict(float)
    for stack, part in fetching.items():
        from_loop[stack[max(0, trainer.reader.loader_depth(stack) - 1) :]] += part
    by_dataloader = sum(only(fetching, patterns.FETCH.found_in).values()) > share / 2
    return _loading(
        fetching if by_dataloader else from_loop,
        trainer.code,
        storage,
        workers=0,
        trainer_share=share,
        busy=share,
        on_cpu=max(0.0, 1 - sleeping - storage.blocked / loading),
        queued=None,
        sleeping=sleeping,
        storage_share=_storage_share(storage, [own], loading),
        by_dataloader=by_dataloader,
        restarted_at=_restarting_line(fetching, trainer.code),
    )


def _restarting_line(fetching: Shares, code: Code) -> Frame | None:
    lines: dict[Frame, float] = defaultdict(float)
    for stack, share in fetching.items():
        depth = first_match((patterns.LOADER,), stack)
        line = code.line(stack[depth - 1]) if depth else None
        if depth and line and line.operation == NEW_ITERATOR:
            lines[stack[depth - 1]] += share
    if sum(lines.values()) <= sum(fetching.values()) / 2:
        return None
    return max(lines, key=lines.__getitem__)


def _loading(
    fetching: Shares, code: Code, storage: Storage, storage_share: float, **figures: Any
) -> Loading:
    whole = sum(fetching.values())
    shares = {stack: share / whole for stack, share in fetching.items() if share > 0}
    activities: dict[Activity | None, float] = defaultdict(float)
    for stack, share in shares.items():
        activities[activity_of(stack, code)] += share
    reading = only(shares, lambda stack: reads(stack, code))
    storage_share = max(storage_share, min(sum(reading.values()), _WITH_ITS_PYTHON * storage_share))
    # A library such as fsspec reads on a thread of its own, while the caller sleeps on a lock.
    remote = only(shares, lambda stack: any_found(AWAITS_STORAGE, stack))
    if (awaiting := sum(remote.values())) > storage_share:
        storage = replace(storage, over_network=True, through_a_thread=True)
        storage_share, reading = awaiting, remote
    by_rows = only(shares, lambda s: any_found(_ROWS, s) and not code.site(beneath_fetch(s)))
    indexes_rows = any(_ROWS[0].found_in(stack) for stack in by_rows)
    return Loading(
        row_by_row=indexes_rows and sum(by_rows.values()) > 0.5,
        storage=storage,
        storage_share=storage_share,
        hot=hot_lines(shares, code),
        hot_reads=hot_lines(reading, code),
        activity=max(activities, key=activities.__getitem__, default=None),
        in_dataset_code=sum(only(shares, lambda s: bool(code.site(beneath_fetch(s)))).values()),
        **figures,
    )


def _storage_share(storage: Storage, group: Sequence[Usage], loading: float) -> float:
    if loading <= 0:
        return 0.0
    blocked = storage.blocked / loading
    kernel = sum(each.system for each in group) / loading if blocked >= _REAL_STORAGE_WAIT else 0.0
    return min(1.0, blocked + min(kernel, blocked))
