"""Memory is nearly full, fills steadily, or is being swapped."""

import math
from dataclasses import replace

from trainmon.analysis.host.memory import Pool, PoolName, is_starting
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim, capped_by_gpu, margin_of_share
from trainmon.units import counted, percent, size, speed, timespan

_NEARLY_FULL: dict[PoolName, float] = {"cgroup": 0.9, "shm": 0.9, "host": 0.97}
"""A few batches more would fill the rest. A GPU has no such level: torch's cache fills it."""
_TIGHT = 0.8  # With more room, what looks like swapping is faults on mapped files.
_FORESIGHT = 180  # Times as far as growth was watched: half an hour for a snapshot of 10 s.
_FORESIGHT_IF_YOUNG = 60  # A new heap can grow in a straight line for a while, and then settle.
_FORESIGHT_IF_UNEVEN = 30  # Growth with dips is more often a heap that is settling.
_TRUSTED_FORESIGHT = 25  # So near the end, even a cache that is meant to fill is a danger.
_FURTHEST = 86400.0  # Seconds. Too much changes in a day to look further.
_YOUNG = 60.0  # Seconds, within which imports and first batches have filled a heap.
_NAMES: dict[PoolName, str] = {
    "cgroup": "the job's memory limit",
    "host": "the host's memory",
    "shm": "/dev/shm",
    "gpu": "the GPU's memory",
}
_CACHES: dict[PoolName, str] = {"shm": "", "gpu": ", with the blocks that torch keeps for reuse"}
_MORE_ROOM = {
    "slurm": "Ask Slurm for more, with --mem.",
    "kubernetes": "Raise the pod's memory limit.",
    "container": "Raise the container's limit, with docker --memory.",
}
_LEAKS = (
    "Look for a list that keeps a tensor or a loss from every step, or a cache with no bound. "
    "If the growth is a cache that is meant to fill, check that it fits."
)
_OTHERS = "See what else holds that memory: other programs (`top -o %MEM`), or files in /dev/shm."


def judge(summary: Summary) -> Claim | None:
    pools = _pools(summary)
    if swapping := _swapping(summary, pools):
        return swapping
    pressed = [
        each
        for each in pools
        if _leaks(summary, each) or _full(each) >= _NEARLY_FULL.get(each.name, math.inf)
    ]
    as_filled = (replace(each, growth=each.filling) for each in pools)
    filling = [each for each in as_filled if _within(each, _TRUSTED_FORESIGHT)]
    if filling and not any(_leaks(summary, each) for each in pressed):
        return _filled_up(summary, min(filling, key=lambda each: each.time_left))
    if not pressed:
        return None
    pool = min(pressed, key=lambda each: each.time_left)
    sentence = f"{percent(_full(pool))} of {_NAMES[pool.name]} is in use."
    evidence, advice = [_level(pool)], _room(summary, pool)
    if pool.name == "gpu" and (card := summary.gpu.fullest):
        held = f"The job holds {size(card.job_memory)} of {card.name}."
        evidence.append(held if card.job_memory else f"That is {card.name}.")
    if pool.growth and _leaks(summary, pool):
        sentence = (
            f"Memory use grows by {speed(pool.growth.rate)}. If that goes on, "
            f"{_NAMES[pool.name]} is used up in {timespan(pool.time_left)}."
        )
        evidence.append(f"It has risen steadily for {timespan(pool.growth.seconds)}.")
        advice.insert(0, _LEAKS)
    elif pool.name != "shm" and _resident(summary) < pool.used / 2:
        evidence.append(f"The job's processes hold at most {size(_resident(summary))} of it.")
        advice = [_OTHERS]
    return Claim(
        kind="memory_pressure",
        summary=sentence,
        evidence=evidence,
        advice=advice,
        # A long extrapolation is too weak to go ahead of a loss that was measured.
        fails_in=pool.time_left if _within(pool, _FORESIGHT_IF_UNEVEN) else math.inf,
    )


def _filled_up(summary: Summary, pool: Pool) -> Claim:
    """The job will fail all the same, but nothing shows that it is the cause."""
    advice = [_OTHERS]
    if summary.living[-1].workers and pool.name != "shm":
        advice.append(
            "If nothing else grows, forked workers may be copying the data set's Python lists and "
            "dicts, which does not show in their size: keep those in flat arrays."
        )
    return Claim(
        kind="memory_pressure",
        summary=f"At the rate that it is filling, {_NAMES[pool.name]} is used up in "
        f"{timespan(pool.time_left)}. The size of the job's processes does not explain that.",
        evidence=[_level(pool), f"The job's processes hold at most {size(_resident(summary))}."],
        advice=advice,
        fails_in=pool.time_left,
    )


def _resident(summary: Summary) -> int:
    """Pages that forks share count several times."""
    return sum(each.memory for each in summary.living[-1].processes)


def notes(summary: Summary) -> list[str]:
    """Growth that cannot yet be told from a cache that fills."""
    pools = _pools(summary)
    if any(_leaks(summary, each) for each in pools):
        return []
    rising = [each for each in pools if _runs_out(summary, each)]
    pool = min(rising, key=lambda each: each.time_left, default=None)
    if not (pool and pool.growth):
        return []
    return [
        f"Memory use has grown by {speed(pool.growth.rate)} for {timespan(pool.growth.seconds)}, "
        f"to {size(pool.used)} of {size(pool.size)}. That may be a cache that is filling: watch "
        "for longer to tell it from a leak."
    ]


def _pools(summary: Summary) -> list[Pool]:
    has_workers = bool(summary.loader.workers.group)
    return [each for each in summary.host.pools if each.name != "shm" or has_workers]


def _leaks(summary: Summary, pool: Pool) -> bool:
    """A cache grows just like a leak, but it is full once the data has been seen."""
    if not (pool.growth and _runs_out(summary, pool)):
        return False
    epoch = summary.pace.epoch
    outlasted_an_epoch = bool(epoch and epoch.seconds and pool.growth.seconds > epoch.seconds)
    took_the_room = pool.held > pool.size / 2
    return outlasted_an_epoch or took_the_room or _within(pool, _TRUSTED_FORESIGHT)


def _full(pool: Pool) -> float:
    return pool.used / pool.size


def _runs_out(summary: Summary, pool: Pool) -> bool:
    tick = summary.living[-1]
    # To start a worker, the trainer pickles the data set, and that memory comes back.
    if not summary.pace.steps and any(is_starting(each, tick.time) for each in tick.processes):
        return False
    if not (pool.growth and pool.growth.straight):
        return _within(pool, _FORESIGHT_IF_UNEVEN)
    young = any(tick.time - p.started < _YOUNG for p in tick.processes if p.role != "other")
    return _within(pool, _FORESIGHT_IF_YOUNG if young else _FORESIGHT)


def _within(pool: Pool, foresight: float) -> bool:
    return bool(pool.growth and pool.time_left <= min(_FURTHEST, foresight * pool.growth.seconds))


def _level(pool: Pool) -> str:
    cache = _CACHES.get(pool.name, ", not counting the page cache")
    return f"{size(pool.used)} of {size(pool.size)} is in use{cache}."


def _room(summary: Summary, pool: Pool) -> list[str]:
    workers = len(summary.living[-1].workers)
    if pool.name == "gpu":
        return [
            "torch.cuda.max_memory_allocated() in the job says how much of that it needs.",
            "If it needs it, use activation checkpointing, or smaller batches with accumulation.",
        ]
    if pool.name == "shm":
        return [
            "Enlarge it (docker --shm-size, or a memory-backed emptyDir), or delete stale files.",
            f"Or lower prefetch_factor: the batches of {counted(workers, 'worker')} wait there.",
        ]
    advice = []
    if workers:
        advice.append(
            "Each worker ends up copying the data set's Python lists and dicts: keep those in "
            "flat arrays, or use fewer workers."
        )
    limits = summary.host.limits
    scheduler = limits.scheduler if limits and pool.name == "cgroup" else None
    return [*advice, _MORE_ROOM.get(scheduler or "", "Hold less in memory, or give the job more.")]


def _swapping(summary: Summary, pools: list[Pool]) -> Claim | None:
    tight = (each for each in pools if each.name in ("cgroup", "host") and _full(each) >= _TIGHT)
    pool, loading = next(tight, None), summary.loader.loading
    own, group = summary.host.trainer_usage, summary.loader.workers.group
    if pool is None or own is None:
        return None
    share = own.blocked_on("swap") / own.seconds
    if loading and loading.workers:
        in_swap = sum(each.blocked_on("swap") for each in group) / summary.seconds
        share += loading.saved_by_removing(in_swap / max(in_swap, loading.busy))
    cost = capped_by_gpu(summary, min(1.0, share))
    margin = margin_of_share(summary, cost)
    claim = Claim(
        kind="memory_pressure",
        summary=f"The job waits for swap {percent(cost)} of the time: {_NAMES[pool.name]} is full.",
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin),
        evidence=[_level(pool)],
        advice=_room(summary, pool),
    )
    return claim if claim.is_sure else None


RULE = Rule(title="Memory is running out", judge=judge, notes=notes)
