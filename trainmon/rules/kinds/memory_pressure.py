"""Memory is nearly full, fills steadily, or is being swapped."""

import math
from dataclasses import replace

from trainmon.analysis.host.kept_graph import KeptGraph, is_the_trainers, kept_graph
from trainmon.analysis.host.memory import Pool, PoolName
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import edit
from trainmon.rules.foresight import TRUSTED, fails_in, leaks, runs_out, within
from trainmon.rules.gain import gain
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim, capped_by_gpu, margin_of_share
from trainmon.schema.report import Action
from trainmon.units import percent, size, speed, timespan

_NEARLY_FULL: dict[PoolName, float] = {"cgroup": 0.9, "host": 0.97}
"""A few batches more would fill the rest. A GPU has no such level: torch's cache fills it."""
_TIGHT = 0.8  # With more room, what looks like swapping is faults on mapped files.
_NAMES: dict[PoolName, str] = {
    "cgroup": "the job's memory limit",
    "host": "the host's memory",
    "gpu": "the GPU's memory",
}
_CACHES: dict[PoolName, str] = {"gpu": ", with the blocks that torch keeps for reuse"}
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
        if _leaks(summary, each) or each.full >= _NEARLY_FULL.get(each.name, math.inf)
    ]
    as_filled = (replace(each, growth=each.filling) for each in pools)
    filling = [each for each in as_filled if within(each, TRUSTED)]
    if filling and not any(_leaks(summary, each) for each in pressed):
        return _filled_up(summary, min(filling, key=lambda each: each.time_left))
    if not pressed:
        return None
    pool = min(pressed, key=lambda each: each.time_left)
    sentence = f"{percent(pool.full)} of {_NAMES[pool.name]} is in use."
    evidence, location = [_level(pool)], None
    advice: list[str | Action] = [*_room(summary, pool)]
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
        if kept := _kept_graph(summary, pool):
            sentence += f" The likely cause: {_keeps(kept)}."
            location = kept.location
            advice.insert(0, _detach(kept))
    elif _resident(summary) < pool.used / 2:
        evidence.append(f"The job's processes hold at most {size(_resident(summary))} of it.")
        advice = [_OTHERS]
    return Claim(
        kind="memory_pressure",
        summary=sentence,
        evidence=evidence,
        advice=advice,
        location=location,
        fails_in=fails_in(pool),
    )


def _filled_up(summary: Summary, pool: Pool) -> Claim:
    """The job will fail all the same, but nothing shows that it is the cause."""
    advice = [_OTHERS]
    if summary.living[-1].workers:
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
    """Growth that cannot yet be told from a cache that fills, or that is far from any limit."""
    pools = _pools(summary)
    if any(_leaks(summary, each) for each in pools):
        return []
    rising = [each for each in pools if runs_out(summary, each) or _kept_graph(summary, each)]
    pool = min(rising, key=lambda each: each.time_left, default=None)
    if not (pool and pool.growth):
        return []
    cause = "That may be a cache that is filling: watch for longer to tell it from a leak."
    if kept := _kept_graph(summary, pool):
        cause = f"The likely cause: {_keeps(kept)}. {_detach(kept).text}"
    return [
        f"Memory use has grown by {speed(pool.growth.rate)} for {timespan(pool.growth.seconds)}, "
        f"to {size(pool.used)} of {size(pool.size)}. {cause}"
    ]


def _pools(summary: Summary) -> list[Pool]:
    return [each for each in summary.host.pools if each.name in _NAMES]


def _leaks(summary: Summary, pool: Pool) -> bool:
    """Growth that a line of the source explains is no cache, however briefly it was watched."""
    if not runs_out(summary, pool):
        return False
    kept = _kept_graph(summary, pool)
    return leaks(summary, pool) or bool(kept and kept.seconds_kept > pool.time_left)


def _kept_graph(summary: Summary, pool: Pool) -> KeptGraph | None:
    if not (pool.growth and summary.trainer):
        return None
    # The graph is the trainer's, so it explains no growth of the workers.
    if pool.name != "gpu" and not is_the_trainers(pool.growth, summary.host):
        return None
    return kept_graph(summary.trainer, summary.pace, pool.growth.seconds)


def _keeps(kept: KeptGraph) -> str:
    store = "sum" if kept.is_sum else "list"
    return f"the {store} at {kept.location} keeps each step's graph"


def _detach(kept: KeptGraph) -> Action:
    """Unlike `.item()`, that makes no GPU wait, and leaves a tensor for the code that follows."""
    verb = "added" if kept.is_sum else "appended"
    return edit(f"Call .detach() on the tensor that is {verb} at {kept.location}.", kept.location)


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
    tight = (each for each in pools if each.name in ("cgroup", "host") and each.full >= _TIGHT)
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
